# Comments on a fork's pull request, whose own token cannot. This workflow, the binary and the
# thresholds come from the default branch. Never check out or run the fork's code here.
name: Benchmarks of a fork

on: # zizmor: ignore[dangerous-triggers] the fork's results are validated as data, and none of its code runs
  workflow_run:
    workflows: [Benchmarks]
    types: [completed]

permissions: {}

concurrency:
  group: bench-fork-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.head_repository.full_name != github.repository &&
      (github.event.workflow_run.conclusion == 'success' || github.event.workflow_run.conclusion == 'failure')
    runs-on: << helper_runner >>
    timeout-minutes: 30
    permissions:
      actions: read # the other run's results
      contents: read
      pull-requests: write # the comment
    steps:
<% include "checkout" %>
<% if enterprise %>
      - name: Download the results
        env:
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          RUN: ${{ github.event.workflow_run.id }}
        run: gh run download "$RUN" --repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --name bench-results --dir "$RUNNER_TEMP/results"
<% else %>
<% include "download" %>
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
<% endif %>
<% include "report" %>
        # The pull request's own check has the verdict. A failure here would show on the default branch.
        run: |
          mkdir -p "$RUNNER_TEMP/results"
          bench-gate report "$RUNNER_TEMP/results" --untrusted << expect >> \
            ${DASHBOARD_URL:+--dashboard-url "$DASHBOARD_URL"} || case $? in 1 | 3) ;; *) exit 2 ;; esac
