      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses] GitHub's own action
        with:
          persist-credentials: true # bench-gate fetches the history and the commits that it needs
#if lfs
          lfs: true
#end
#if submodules
          submodules: recursive
#end
      - uses: @action@ # @action_exception@
#if source_input
        with:
          source: @source@
#end
