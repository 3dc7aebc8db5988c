        with:
          path: |
<% for folder in cached %>
            << folder >>
<% endfor %>
          key: bench-builds-${{ matrix.device }}-${{ matrix.shard }}-${{ github.run_id }}
