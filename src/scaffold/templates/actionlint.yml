# Tells actionlint of the labels in the benchmark workflows.
self-hosted-runner:
  labels: [<< devices >>]
<% if enterprise %>
paths:
  .github/workflows/bench*.yml:
    # github.com has retired version 3, but Enterprise Server has no later one.
    ignore: ['artifact@v3" action is too old']
<% endif %>
