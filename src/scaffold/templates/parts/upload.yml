      - if: ${{ !cancelled() }}
<% if enterprise %>
        uses: actions/upload-artifact@v3 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          name: bench-results
<% else %>
        uses: actions/upload-artifact@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          name: bench-results-${{ strategy.job-index }}
          overwrite: true
<% endif %>
          path: ${{ runner.temp }}/results
          retention-days: 7
