# A tag such as v0.2.0 makes a GitHub release. It also packs for npm and publishes there, once
# the variable NPM_PACKAGE holds a name of ours and the secret NPM_TOKEN may publish it.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { platform: linux-arm64, os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { platform: darwin-arm64, os: macos-26, target: aarch64-apple-darwin }
          # Built on an Arm runner, since the Intel ones are being retired.
          - { platform: darwin-x64, os: macos-26, target: x86_64-apple-darwin, is_foreign: true }
          - { platform: win32-x64, os: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/pi-vision${{ matrix.suffix }}
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      # So that it needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - name: Build for glibc 2.17 and later
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          source "$RUNNER_TEMP/zig/bin/activate"
          pip install ziglang==0.17.1 cargo-zigbuild==0.24.1
          cargo zigbuild --release --locked --target "$TARGET.2.17"
          docker run --rm --volume "$PWD:/project" --workdir /project centos:7 scripts/smoke "$BINARY"
      - if: runner.os != 'Linux'
        run: cargo build --release --locked --target "$TARGET"
      - if: ${{ !matrix.is_foreign }}
        run: scripts/smoke "$BINARY"
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      PI_VISION_BINARIES: binaries
      PI_VISION_PACKAGE: ${{ vars.NPM_PACKAGE }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: binaries
      - name: Pack
        run: |
          chmod +x binaries/*/*
          test "v$(binaries/linux-x64/pi-vision --version | cut -d ' ' -f 2)" = "$GITHUB_REF_NAME"
          mkdir release
          # Under a name that is not ours, the package would depend on a stranger's.
          if [ -n "$PI_VISION_PACKAGE" ]; then scripts/package release > npm-tarballs; fi
          for folder in binaries/*; do
            tar -czf "release/pi-vision-${folder#binaries/}.tar.gz" -C "$folder" . -C "$PWD" LICENSE
          done
          (cd release && sha256sum -- *gz > SHA256SUMS)
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes release/*
        env:
          GH_TOKEN: ${{ github.token }}
      - name: Publish to npm, the main package last
        if: vars.NPM_PACKAGE != ''
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          xargs -n 1 npm publish --access public < npm-tarballs
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
