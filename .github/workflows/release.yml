# Drafts a release for a tag, with archives that the action's `source` can name.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    strategy:
      matrix:
        # The oldest images, so that the binaries run on the most machines.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest]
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
          cargo build --release --locked
          test "$(target/release/bench-gate --version)" = "bench-gate ${GITHUB_REF_NAME#v}"
          mkdir dist
          tar -czf "dist/bench-gate-$GITHUB_REF_NAME-$(rustc --print host-tuple).tar.gz" LICENSE -C target/release bench-gate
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
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
