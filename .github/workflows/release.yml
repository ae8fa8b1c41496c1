name: Release

on:
  push:
    tags: ["release-*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false

      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "release-$(cat provider/VERSION)"

      - name: Build the plugin, the npm package and the wheel
        run: |
          make stamp REPOSITORY="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          make dist

      # The Registry reads schema.json at the first tag, and Go fetches the SDK at the second.
      # So the stamped tree needs a commit. That is on no branch.
      - name: Tag the stamped tree
        run: |
          tag="v$(cat provider/VERSION)"
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" commit --all --message "Stamp $tag"
          git push --atomic origin "HEAD:refs/tags/$tag" "HEAD:refs/tags/sdk/go/$tag"

      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=$(cat provider/VERSION)
          awk -v heading="## $version" '/^## / { wanted = $0 == heading; next } wanted' CHANGELOG.md >"$RUNNER_TEMP/notes.md"
          gh release create "v$version" --verify-tag --notes-file "$RUNNER_TEMP/notes.md" dist/*
