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
<% if dedicated %>
  # Give this environment required reviewers. A fork can also edit this file, so in the Actions
  # settings require approval for all external contributors too.
  approve:
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository
    runs-on: << helper_runner >>
    timeout-minutes: 5
    environment: fork-benchmarks
    permissions:
      actions: read # the run's approvals
    steps:
      # An environment without reviewers lets every job through.
      - name: Check that a reviewer approved
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          curl --fail --silent --show-error --header "Authorization: Bearer $GITHUB_TOKEN" \
            --output "$RUNNER_TEMP/approvals.json" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/approvals"
          if ! grep -q '"state": *"approved"' "$RUNNER_TEMP/approvals.json"; then
            echo "::error::Nobody approved this fork's code. Add required reviewers to the environment fork-benchmarks."
            exit 1
          fi

<% endif %>
  measure:
<% if dedicated %>
    needs: approve
    if: ${{ !cancelled() && (needs.approve.result == 'success' || needs.approve.result == 'skipped') }}
<% endif %>
<% with restores = true %><% include "measuring_job" %><% endwith %>
      - name: Measure
        env:
          DEVICE: ${{ matrix.device }}
          SHARD: ${{ matrix.shard }}
          INDEX: ${{ strategy.job-index }}
        # A red fails this job too, so that "Re-run failed jobs" measures again. The verdict is the report's.
        run: |
          bench-gate run << "--confirm" if dedicated else "--against" >> base<< run_options >> --device "$DEVICE" --shard "$SHARD" \
            --out "$RUNNER_TEMP/results/$INDEX.json"
<% include "upload" %>

  report:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: << helper_runner >>
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # the comment; a fork's comes from bench-fork.yml
    steps:
<% include "checkout" %>
<% include "download" %>
<% include "report" %>
        # Add --quiet to comment only when something moved, or --strict to fail on every doubt.
        run: |
          mkdir -p "$RUNNER_TEMP/results"
          bench-gate report "$RUNNER_TEMP/results" << expect >> \
            ${DASHBOARD_URL:+--dashboard-url "$DASHBOARD_URL"}
