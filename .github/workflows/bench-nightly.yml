# Measures the default branch, appends the results to the branch bench-history, and fails when
# something has become slower.
name: Nightly benchmarks

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: bench-nightly

jobs:
  measure:
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    strategy:
      fail-fast: false
      matrix:
        # A device is a runner's label, and its name in history. Each one is also listed after --expect.
        device: ["ubuntu-latest"]
        shard: ["1/1"]
    runs-on: ${{ matrix.device }}
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          persist-credentials: true # bench-gate fetches the history and the commits that it needs
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know the $/ form
      # The image forbids perf, which names the function behind a red, and lacks Valgrind, which counts instructions.
      - name: Allow profiles
        if: runner.environment == 'github-hosted' && runner.os == 'Linux'
        continue-on-error: true
        run: |
          records() { perf record --quiet --event=cpu-clock --output="$RUNNER_TEMP/perf.data" true; }
          add() { sudo apt-get update --quiet && sudo apt-get install --yes --quiet "$1"; }
          sudo sysctl kernel.perf_event_paranoid=2 || true
          records || add "linux-tools-$(uname -r)" || true
          if ! records || git grep --quiet -E '(^ *|--)instructions( *= *true| |$)' -- '*.toml' .github/workflows; then
            add valgrind
          fi
      - name: Measure
        env:
          DEVICE: ${{ matrix.device }}
          SHARD: ${{ matrix.shard }}
          INDEX: ${{ strategy.job-index }}
        run: |
          bench-gate run --reference --anchor --manifest manifests/cpu.toml --clocks off --device "$DEVICE" --shard "$SHARD" \
            --out "$RUNNER_TEMP/results/$INDEX.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          name: bench-results-${{ strategy.job-index }}
          overwrite: true
          path: ${{ runner.temp }}/results
          retention-days: 7
      # For pull requests, a fork's included, to read. Each night starts from nothing, so it does not grow.
      - uses: actions/cache/save@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          path: |
            ~/.cache/bench-gate
          key: bench-builds-${{ matrix.device }}-${{ matrix.shard }}-${{ github.run_id }}

  # Records what there is, whichever devices failed. Only this job may push, and it runs no benchmark.
  record:
    needs: measure
    if: ${{ !cancelled() && needs.measure.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the branch bench-history
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          persist-credentials: true # bench-gate fetches the history and the commits that it needs
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know the $/ form
      - uses: actions/download-artifact@v8 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          pattern: bench-results-*
          path: ${{ runner.temp }}/results
      - name: Record
        run: bench-gate record "$RUNNER_TEMP/results" --push
      - name: Look for steps, drift and silent devices
        if: ${{ !cancelled() }}
        run: bench-gate history changes --expect ubuntu-latest

  dashboard:
    needs: record
    if: ${{ !cancelled() && needs.record.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          persist-credentials: true # bench-gate fetches the history and the commits that it needs
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know the $/ form
      - name: Draw the dashboard
        run: bench-gate dashboard --out "$RUNNER_TEMP/dashboard"
      - uses: actions/upload-pages-artifact@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          path: ${{ runner.temp }}/dashboard
          retention-days: 7

  # Replaces the repository's Pages site, once the variable BENCH_GATE_DASHBOARD_URL holds its address.
  publish:
    needs: dashboard
    if: ${{ !cancelled() && needs.dashboard.result == 'success' && vars.BENCH_GATE_DASHBOARD_URL != '' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    environment: github-pages
    permissions:
      pages: write # the site
      id-token: write # proves where the deployment comes from
    steps:
      - uses: actions/deploy-pages@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
