# A tag such as v0.1.0 makes a draft release. Started by hand, this only builds the files.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install --requirement scripts/package-requirements.txt
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: |
          package=$(cargo pkgid)
          if [ "$GITHUB_REF_NAME" != "v${package##*[@#]}" ]; then
            echo "The tag is not the version in Cargo.toml. Tag v${package##*[@#]}, or change the version."
            exit 1
          fi
      - name: Build the wheel and the archive
        run: scripts/package target/packages
      - name: Build the source distribution
        if: matrix.runner == 'ubuntu-24.04'
        run: maturin sdist --out target/packages
      - uses: actions/upload-artifact@v7
        with:
          name: packages-${{ matrix.runner }}
          path: target/packages
          if-no-files-found: error

  # The only job that may write runs none of the project's code.
  release:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: packages-*
          merge-multiple: true
      - name: Write the checksums
        run: sha256sum zero* >SHA256SUMS
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes zero* SHA256SUMS
