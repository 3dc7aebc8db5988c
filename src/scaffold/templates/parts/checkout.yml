      - uses: actions/checkout@v7
        with:
          persist-credentials: true # bench-gate fetches the history and the commits that it needs
      - uses: @action@
#if source_input
        with:
          source: @source@
#end
