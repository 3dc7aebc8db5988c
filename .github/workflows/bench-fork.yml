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
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read # the other run's results
      contents: read
      pull-requests: write # the comment
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          persist-credentials: true # bench-gate fetches the history and the commits that it needs
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not know the $/ form
      - uses: actions/download-artifact@v8 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          pattern: bench-results-*
          path: ${{ runner.temp }}/results
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Report
        env:
          GITHUB_TOKEN: ${{ github.token }}
          DASHBOARD_URL: ${{ vars.BENCH_GATE_DASHBOARD_URL }}
        # The pull request's own check has the verdict. A failure here would show on the default branch.
        run: |
          mkdir -p "$RUNNER_TEMP/results"
          bench-gate report "$RUNNER_TEMP/results" --untrusted --expect ubuntu-latest \
            ${DASHBOARD_URL:+--dashboard-url "$DASHBOARD_URL"} || case $? in 1 | 3) ;; *) exit 2 ;; esac
