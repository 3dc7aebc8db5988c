<% if enterprise %>
      - uses: actions/download-artifact@v3 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
<% else %>
      - uses: actions/download-artifact@v8 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          pattern: bench-results-*
<% endif %>
          path: ${{ runner.temp }}/results
