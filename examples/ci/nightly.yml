# A nightly roll in GitHub Actions. Copy this to .github/workflows/ in the repository of your Pulumi project.
name: Roll the nodes

on:
  schedule:
    - cron: "0 23 * * 1-4" # UTC. Choose a time within drain.windows.
  workflow_dispatch:

# One run at a time, and never cancel a roll that is under way.
concurrency:
  group: pulumi-prod
  cancel-in-progress: false

permissions:
  contents: read
  id-token: write

jobs:
  roll:
    runs-on: ubuntu-latest
    timeout-minutes: 330 # Set drain.timeout below this, so that a long roll stops cleanly.
    env:
      STACK: prod
    steps:
      - uses: actions/checkout@v4
      - uses: pulumi/actions@v6 # With no command, it only installs the CLI.

      # Install your program's dependencies here, as with `pulumi install`.

      - name: Roll
        shell: bash
        env:
          AWS_REGION: ${{ vars.AWS_REGION }}
          AWS_ROLE_ARN: ${{ vars.AWS_ROLE_ARN }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
        # Exported AWS keys expire after an hour. With a token file, the AWS SDK gets new keys
        # by itself. GitHub's tokens last only minutes, so a loop keeps the file fresh.
        run: |
          export AWS_WEB_IDENTITY_TOKEN_FILE="$RUNNER_TEMP/aws-token" EKSROLL_REPORT="$RUNNER_TEMP/reports"
          fetch_token() {
            curl --silent --show-error --fail --retry 3 --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
              "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=sts.amazonaws.com" |
              jq --exit-status --join-output .value >"$AWS_WEB_IDENTITY_TOKEN_FILE.new" &&
              mv "$AWS_WEB_IDENTITY_TOKEN_FILE.new" "$AWS_WEB_IDENTITY_TOKEN_FILE"
          }
          fetch_token
          while sleep 120 && kill -0 $$; do fetch_token || true; done >/dev/null 2>&1 &

          # To cancel a job signals only the step's own process. With exec that is Pulumi, which then stops cleanly.
          EKSROLL_STRICT_PREVIEW=1 exec pulumi up --non-interactive --yes --stack "$STACK"

      - name: Summarize
        if: always()
        shell: bash
        run: |
          mkdir -p "$RUNNER_TEMP/reports"
          find "$RUNNER_TEMP/reports" -name '*.json' -exec cat {} + | jq --raw-output '
            "### \(.component | split("::") | last | @html): \(.outcome)",
            "\(.nodes.drained) nodes drained, \(.nodes.left) left.",
            (.message // empty | "<pre>\(@html)</pre>"),
            (.blockers[] | "- `\(.code)` \(.object | @html): \(.reason | @html). \(.remedy | @html)"),
            ""' >>"$GITHUB_STEP_SUMMARY"
