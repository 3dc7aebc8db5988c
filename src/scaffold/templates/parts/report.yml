      - name: Report
        env:
          GITHUB_TOKEN: ${{ github.token }}
          DASHBOARD_URL: ${{ vars.BENCH_GATE_DASHBOARD_URL }}
