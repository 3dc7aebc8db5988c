      - if: ${{ !cancelled() }}
#if enterprise
        uses: actions/upload-artifact@v3
        with:
          name: bench-results
#else
        uses: actions/upload-artifact@v7
        with:
          name: bench-results-${{ strategy.job-index }}
          overwrite: true
#end
          path: ${{ runner.temp }}/results
          retention-days: 7
