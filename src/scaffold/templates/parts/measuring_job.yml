    strategy:
      fail-fast: false
      matrix:
        # A device is a runner's label, and its name in history. Each one is also listed after --expect.
        device: [<< devices >>]
        shard: [<< shards >>]
<% if dedicated %>
        # The repository variable names the devices that are down, with spaces between them.
        exclude:
<% for device in device_names %>
          - device: ${{ contains(format(' {0} ', vars.BENCH_GATE_DEVICES_DOWN), ' << device >> ') && '<< device >>' || '' }}
<% endfor %>
<% endif %>
<% if dedicated %>
    runs-on: [self-hosted, "${{ matrix.device }}"]
<% else %>
    runs-on: ${{ matrix.device }}
<% endif %>
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
<% with lfs = has_lfs %><% include "checkout" %><% endwith %>
<% if restores is defined and not dedicated %>
      # Only the nightly saves these, so no pull request's code can reach a later run's base.
      - uses: actions/cache/restore@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
<% include "cache" %>
          restore-keys: bench-builds-${{ matrix.device }}-${{ matrix.shard }}-
<% endif %>
<% if not dedicated %>
      # The image forbids perf, which names the function behind a red, and lacks Valgrind, which counts instructions.
      - name: Allow profiles
        if: runner.environment == 'github-hosted' && runner.os == 'Linux'
        continue-on-error: true
        run: |
          records() { perf record --quiet --event=cpu-clock --output="$RUNNER_TEMP/perf.data" true; }
          add() { sudo apt-get update --quiet && sudo apt-get install --yes --quiet "$1"; }
          sudo sysctl kernel.perf_event_paranoid=2 || true
          records || add "linux-tools-$(uname -r)" || true
          if ! records || git grep --quiet -E '(^ *|--)instructions( *= *true| |$)' -- '*.toml' .github/workflows; then
            add valgrind
          fi
<% endif %>
<% if setup %>
<< setup >>
<% endif %>
<% if dedicated %>
      # Pinning clocks needs root, and this step runs as the runner's user: it warns of what it cannot pin.
      # Either pin them at boot and set gpu = "verify" in the manifest, or start the command with
      #   sudo --preserve-env="$(env | grep -oE '^(BENCH_GATE|CUDA|GITHUB)_\w+' | paste -sd, -)" env "PATH=$PATH"
      # and add the variables that your cases need.
      # That needs sudo without a password, which a pull request's code could then use too.
      # `bench-gate doctor` on the runner says what can be pinned.
<% endif %>
