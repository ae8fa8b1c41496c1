name: Release

on:
  push:
    tags: ["v*"]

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
        run: test "$GITHUB_REF_NAME" = "v$(cat provider/VERSION)"

      - name: Build the plugin, the npm package and the wheel
        run: |
          make stamp REPOSITORY="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          make dist

      - name: Publish them
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v heading="## ${GITHUB_REF_NAME#v}" '/^## / { wanted = $0 == heading; next } wanted' CHANGELOG.md >"$RUNNER_TEMP/notes.md"
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file "$RUNNER_TEMP/notes.md" dist/*

      # Go fetches an SDK from git, so the stamped one needs a commit. That is on no branch.
      - name: Tag the Go SDK
        run: |
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" commit --all --message "Stamp $GITHUB_REF_NAME"
          git push origin "HEAD:refs/tags/sdk/go/$GITHUB_REF_NAME"
