name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    # The archive and the wheel need a glibc at least as new as the one that they were built on: 2.39 on this runner.
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/prepare
      - run: .ci/install
      - name: Build and test the Python wheel
        run: .ci/test-wheel
      - name: Run the archive outside the checkout
        run: |
          tar -xzf target/dist/*.tar.gz -C "$RUNNER_TEMP"
          rm .cargo/libtorch
          cd "$RUNNER_TEMP"/erc-*
          bin/erc check experiments/regression.toml
      - name: Publish
        run: gh release create "$GITHUB_REF_NAME" target/dist/*.tar.gz target/dist/*.whl --verify-tag --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
