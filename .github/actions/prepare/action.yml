name: Prepare
description: Installs Rust, and restores the caches of libtorch, hub models and compiled crates

runs:
  using: composite
  steps:
    - name: Install Rust
      shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
        rustup default 1.95
    - uses: actions/cache@v5
      with:
        path: ~/.cache/erc
        key: erc-${{ runner.os }}-${{ hashFiles('xtask/src/libtorch/**', '.ci/run', '.ci/test-*', 'experiments/regression.toml') }}
    - uses: Swatinem/rust-cache@v2
      with:
        # Runner images differ in glibc, which compiled C and C++ depend on.
        key: ${{ github.workflow }}
