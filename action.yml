name: bench-gate
description: Installs and caches bench-gate, puts it on the PATH, and runs it if given arguments

inputs:
  source:
    description: >-
      Where to install from: a git URL with an optional "#REVISION", a release archive as
      "URL.tar.gz#SHA256", or a folder. When empty: this action's own sources, or else the
      bench-gate that the runner has.
    default: ""
  args:
    description: The arguments, such as "run --against base". Quotes group words, and nothing is expanded.
    default: ""
  token:
    description: For the pull request's comment.
    default: ${{ github.token }}
  working-directory:
    description: The folder to run in.
    default: .

outputs:
  verdict:
    description: One of pass, regression, error and no-verdict.
    value: ${{ steps.run.outputs.verdict }}
  exit-code:
    description: The exit code, from 0 to 3 in the same order.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Identify the source
      id: source
      shell: sh
      env:
        SOURCE: ${{ inputs.source }}
      run: | # zizmor: ignore[github-env] only a fixed folder is added to the PATH
        fail() { echo "::error title=bench-gate::$1"; exit 2; }
        if [ -z "$SOURCE" ] && [ -f "$GITHUB_ACTION_PATH/Cargo.toml" ]; then SOURCE=$GITHUB_ACTION_PATH; fi
        address=${SOURCE%%#*}
        case $SOURCE in *#*) pin=${SOURCE#*#} ;; *) pin= ;; esac
        case $address in
          '')
            command -v bench-gate >/dev/null || fail "Set the action's 'source': this runner has no bench-gate."
            exit 0 ;;
          *://*.tar.gz)
            kind=archive
            [ ${#pin} -eq 64 ] || fail "Give an archive with its checksum, as URL.tar.gz#SHA256." ;;
          *://*)
            kind=git
            # A branch moves, so the cache goes by the commit.
            if [ ${#pin} -ne 40 ]; then
              pin=$(git ls-remote -- "$address" "${pin:-HEAD}" "${pin:-HEAD}^{}" | tail -n 1 | cut -f 1)
            fi
            [ -n "$pin" ] || fail "Cannot find that branch or tag in 'source'. Give a commit by its full hash." ;;
          *)
            kind=folder address=$SOURCE
            [ -f "$address/Cargo.toml" ] || fail "'source' is neither a URL nor a folder with a Cargo.toml."
            address=$(cd "$address" && pwd)
            pin=$(cd "$address" && find Cargo.* src -type f -exec cksum {} + | sort | git hash-object --stdin) ;;
        esac
        # A binary needs a C library at least as new as the one that it was built with.
        key=$({ echo "$pin"; uname -sm; cat /etc/os-release 2>/dev/null || true; } | git hash-object --stdin)
        printf 'kind=%s\naddress=%s\npin=%s\nkey=bench-gate-%s\n' "$kind" "$address" "$pin" "$key" >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/bench-gate-tool/bin" >>"$GITHUB_PATH"

    - id: cache
      if: steps.source.outputs.key
      uses: actions/cache/restore@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
      with:
        path: ${{ runner.temp }}/bench-gate-tool
        key: ${{ steps.source.outputs.key }}

    - name: Install bench-gate
      if: steps.source.outputs.key && steps.cache.outputs.cache-hit != 'true'
      shell: sh
      env:
        KIND: ${{ steps.source.outputs.kind }}
        ADDRESS: ${{ steps.source.outputs.address }}
        PIN: ${{ steps.source.outputs.pin }}
        CARGO_NET_GIT_FETCH_WITH_CLI: "true"
      run: |
        # Away from the repository's rust-toolchain.toml and .cargo/config.toml.
        cd "$RUNNER_TEMP"
        case $KIND in
          git) cargo install --locked --force --root bench-gate-tool --git "$ADDRESS" --rev "$PIN" bench-gate ;;
          folder) cargo install --locked --force --root bench-gate-tool --path "$ADDRESS" ;;
          archive)
            curl --fail --silent --show-error --location --retry 3 --output bench-gate.tar.gz --url "$ADDRESS"
            sum=$(sha256sum bench-gate.tar.gz 2>/dev/null || shasum -a 256 bench-gate.tar.gz)
            if [ "${sum%% *}" != "$PIN" ]; then
              echo "::error title=bench-gate::The archive's SHA-256 is ${sum%% *}, not the one in 'source'."
              exit 2
            fi
            mkdir -p bench-gate-tool/bin
            tar -xzf bench-gate.tar.gz -C bench-gate-tool/bin bench-gate ;;
        esac

    # Saved now, because a job that ends red saves nothing at its end.
    - if: steps.source.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5 # zizmor: ignore[unpinned-uses] GitHub's own action
      with:
        path: ${{ runner.temp }}/bench-gate-tool
        key: ${{ steps.source.outputs.key }}

    - name: Run bench-gate
      id: run
      if: inputs.args
      shell: sh
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        # xargs honours quotes and evaluates nothing.
        printf '%s\n' "$ARGS" | xargs printf '%s\n' >"$RUNNER_TEMP/bench-gate-args"
        while IFS= read -r word; do set -- "$@" "$word"; done <"$RUNNER_TEMP/bench-gate-args"
        code=0
        bench-gate "$@" || code=$?
        case $code in 0) verdict=pass ;; 1) verdict=regression ;; 3) verdict=no-verdict ;; *) verdict=error code=2 ;; esac
        printf 'verdict=%s\nexit-code=%s\n' "$verdict" "$code" >>"$GITHUB_OUTPUT"
        exit "$code"
