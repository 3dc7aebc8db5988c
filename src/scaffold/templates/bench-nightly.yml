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
<% include "measuring_job" %>
      - name: Measure
        env:
          DEVICE: ${{ matrix.device }}
          SHARD: ${{ matrix.shard }}
          INDEX: ${{ strategy.job-index }}
        run: |
          bench-gate run --reference<% if not dedicated %> --anchor<% endif %><< run_options >> --device "$DEVICE" --shard "$SHARD" \
            --out "$RUNNER_TEMP/results/$INDEX.json"
<% include "upload" %>
<% if not dedicated %>
      # For pull requests, a fork's included, to read. Each night starts from nothing, so it does not grow.
      - uses: actions/cache/save@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
<% include "cache" %>
<% endif %>

  # Records what there is, whichever devices failed. Only this job may push, and it runs no benchmark.
  record:
    needs: measure
    if: ${{ !cancelled() && needs.measure.result != 'skipped' }}
    runs-on: << helper_runner >>
    timeout-minutes: 30
    permissions:
      contents: write # the branch bench-history
    steps:
<% include "checkout" %>
<% include "download" %>
      - name: Record
        run: bench-gate record "$RUNNER_TEMP/results" --push
      - name: Look for steps, drift and silent devices
        if: ${{ !cancelled() }}
<% if dedicated %>
        env:
          BENCH_GATE_DEVICES_DOWN: ${{ vars.BENCH_GATE_DEVICES_DOWN }}
<% endif %>
        run: bench-gate history changes << expect >>

  dashboard:
    needs: record
    if: ${{ !cancelled() && needs.record.result != 'skipped' }}
    runs-on: << helper_runner >>
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
<% include "checkout" %>
      - name: Draw the dashboard
        run: bench-gate dashboard --out "$RUNNER_TEMP/dashboard"
<% if enterprise %>
      - uses: actions/upload-artifact@v3 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          name: bench-dashboard
          path: ${{ runner.temp }}/dashboard
<% else %>
      - uses: actions/upload-pages-artifact@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          path: ${{ runner.temp }}/dashboard
          retention-days: 7

  # Replaces the repository's Pages site, once the variable BENCH_GATE_DASHBOARD_URL holds its address.
  publish:
    needs: dashboard
    if: ${{ !cancelled() && needs.dashboard.result == 'success' && vars.BENCH_GATE_DASHBOARD_URL != '' }}
    runs-on: << helper_runner >>
    timeout-minutes: 15
    environment: github-pages
    permissions:
      pages: write # the site
      id-token: write # proves where the deployment comes from
    steps:
      - uses: actions/deploy-pages@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
<% endif %>
