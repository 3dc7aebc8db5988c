# Drafts a release for a tag, with wheels, and archives that the action takes instead of building.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          persist-credentials: false
      - run: cargo test --locked
      - name: Build and pack
        run: |
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install --quiet 'maturin[zig]==1.17.1'
          export PATH="$RUNNER_TEMP/tools/bin:$PATH"
          # zig links against glibc 2.17, whatever this image has.
          if [ "$(uname)" = Linux ]; then set -- --zig --compatibility manylinux_2_17; fi
          scripts/package.sh dist --release "$@"
          # Fails unless the tag is the crate's version.
          ls dist/"bench-gate-$GITHUB_REF_NAME"-*.tar.gz
      - uses: actions/upload-artifact@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          name: archive-${{ matrix.runner }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # the release
    steps:
      - uses: actions/download-artifact@v8 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz *.whl >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes -- *.tar.gz *.whl SHA256SUMS
