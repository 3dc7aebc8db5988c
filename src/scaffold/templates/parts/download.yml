#if enterprise
      - uses: actions/download-artifact@v3
        with:
#else
      - uses: actions/download-artifact@v8
        with:
          pattern: bench-results-*
#end
          path: ${{ runner.temp }}/results
