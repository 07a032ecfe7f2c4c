name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a test compares the regression baseline with its history
      - uses: ./.github/actions/prepare
      - name: Lint, test, and compare the metrics with their baseline
        run: cargo xtask ci
        env:
          ERC_CHECK_REPORT: ${{ runner.temp }}/check.txt
      - name: Show the comparison in the job summary
        if: ${{ !cancelled() }}
        run: |
          if [[ -s "$RUNNER_TEMP/check.txt" ]]; then
            { printf '### Metrics against the baseline\n\n'; sed 's/^/    /' "$RUNNER_TEMP/check.txt"; } >> "$GITHUB_STEP_SUMMARY"
          fi
