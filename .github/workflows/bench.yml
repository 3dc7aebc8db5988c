# Measures a pull request on every device, and judges the results together.
# Make the job "report" a required check.
name: Benchmarks

on:
  pull_request:
  merge_group:

permissions: {}

concurrency:
  group: bench-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

jobs:
  measure:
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
      # Only the nightly saves these, so no pull request's code can reach a later run's base.
      - uses: actions/cache/restore@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          path: |
            ~/.cache/bench-gate
          key: bench-builds-${{ matrix.device }}-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: bench-builds-${{ matrix.device }}-${{ matrix.shard }}-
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
        # A red fails this job too, so that "Re-run failed jobs" measures again. The verdict is the report's.
        run: |
          bench-gate run --against base --manifest manifests/cpu.toml --clocks off --device "$DEVICE" --shard "$SHARD" \
            --out "$RUNNER_TEMP/results/$INDEX.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          name: bench-results-${{ strategy.job-index }}
          overwrite: true
          path: ${{ runner.temp }}/results
          retention-days: 7

  report:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # the comment; a fork's comes from bench-fork.yml
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          persist-credentials: true # bench-gate fetches the history and the commits that it needs
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know the $/ form
      - uses: actions/download-artifact@v8 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          pattern: bench-results-*
          path: ${{ runner.temp }}/results
      - name: Report
        env:
          GITHUB_TOKEN: ${{ github.token }}
          DASHBOARD_URL: ${{ vars.BENCH_GATE_DASHBOARD_URL }}
        # Add --quiet to comment only when something moved, or --strict to fail on every doubt.
        run: |
          mkdir -p "$RUNNER_TEMP/results"
          bench-gate report "$RUNNER_TEMP/results" --expect ubuntu-latest \
            ${DASHBOARD_URL:+--dashboard-url "$DASHBOARD_URL"}
