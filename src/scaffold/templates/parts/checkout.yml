      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          persist-credentials: true # bench-gate fetches the history and the commits that it needs
<# Only the jobs that measure need large files, and their download is charged for. #>
<% if lfs is defined and lfs %>
          lfs: true
<% endif %>
<% if submodules %>
          submodules: recursive
<% endif %>
      - uses: << action >> # << action_exception >>
<% if source_input %>
        with:
          source: << source >>
<% endif %>
