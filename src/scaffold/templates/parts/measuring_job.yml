    strategy:
      fail-fast: false
      matrix:
        # A device is a runner's label, and its name in history. Each report lists them after --expect.
        device: [@devices@]
        shard: [@shards@]
#if dedicated
    runs-on: [self-hosted, "${{ matrix.device }}"]
#else
    runs-on: ${{ matrix.device }}
#end
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
@checkout@
#if setup
@setup@
#end
