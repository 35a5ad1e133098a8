name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: bash .ci/run

  binaries:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --release --locked --test pictures
      - name: Start, query and stop the daemon
        run: for command in install start status stop; do target/release/pi-vision "$command"; done
      - run: tar -czf "pi-vision-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -C target/release "pi-vision${{ runner.os == 'Windows' && '.exe' || '' }}"
      - uses: actions/upload-artifact@v4
        with:
          name: pi-vision-${{ runner.os }}
          path: pi-vision-*.tar.gz

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, binaries]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes pi-vision-*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
