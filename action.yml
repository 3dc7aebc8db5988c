name: bench-gate
description: Installs and caches bench-gate, puts it on the PATH, and runs it if given arguments

inputs:
  source:
    description: >-
      Where to install from: a git URL with an optional "#REVISION", a release archive as
      "URL.tar.gz#SHA256", or a folder. When empty: this action's own sources, or else the
      bench-gate that the runner has.
    default: ""
  source-token:
    description: Reads a private git source and its releases.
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
        SOURCE_TOKEN: ${{ inputs.source-token }}
        # Git asks it only when the server demands a login, and the token stays out of every command line.
        HELPER: credential.helper=!echo username=git; echo "password=$SOURCE_TOKEN"; true
        OWN_REPOSITORY: ${{ github.action_repository }}
        OWN_REF: ${{ github.action_ref }}
      run: | # zizmor: ignore[github-env] only a fixed folder is added to the PATH
        fail() { echo "::error title=bench-gate::$1"; exit 2; }
        home='' tag=''
        if [ -z "$SOURCE" ] && [ -f "$GITHUB_ACTION_PATH/Cargo.toml" ]; then
          SOURCE=$GITHUB_ACTION_PATH home=$GITHUB_SERVER_URL/$OWN_REPOSITORY tag=${OWN_REPOSITORY:+$OWN_REF}
        fi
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
            kind=git home=${address%.git}
            refs=$(git ${SOURCE_TOKEN:+-c "$HELPER"} ls-remote -- "$address") ||
              fail "Cannot read 'source'. If it is private, set 'source-token'."
            # A branch moves, so the cache goes by the commit.
            if [ ${#pin} -ne 40 ]; then
              pin=$(echo "$refs" | awk -v name="${pin:-HEAD}" '{ sub(/^refs\/(heads|tags)\//, "", $2); sub(/\^\{\}$/, "", $2) } $2 == name { print $1 }' | tail -n 1)
            fi
            [ -n "$pin" ] || fail "Cannot find that branch or tag in 'source'. Give a commit by its full hash."
            tag=$(echo "$refs" | grep "^$pin" | sed -n 's|.*refs/tags/\(v[0-9][^^]*\).*|\1|p' | tail -n 1) ;;
          *)
            kind=folder address=$SOURCE
            [ -f "$address/Cargo.toml" ] || fail "'source' is neither a URL nor a folder with a Cargo.toml."
            address=$(cd "$address" && pwd)
            pin=$(cd "$address" && find Cargo.* ./*.rs ./*.yml src -type f -exec cksum {} + 2>/dev/null | sort | git hash-object --stdin) ;;
        esac
        # A binary needs a C library at least as new as the one that it was built with.
        key=$({ echo "$pin"; uname -sm; cat /etc/os-release 2>/dev/null || true; } | git hash-object --stdin)
        printf 'kind=%s\naddress=%s\npin=%s\nkey=bench-gate-%s\n' "$kind" "$address" "$pin" "$key" >>"$GITHUB_OUTPUT"
        printf 'home=%s\ntag=%s\n' "$home" "$tag" >>"$GITHUB_OUTPUT"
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
        HOME_PAGE: ${{ steps.source.outputs.home }}
        TAG: ${{ steps.source.outputs.tag }}
        SOURCE_TOKEN: ${{ inputs.source-token }}
        HELPER: credential.helper=!echo username=git; echo "password=$SOURCE_TOKEN"; true
      run: |
        fail() { echo "::error title=bench-gate::$1"; exit 2; }
        download() { curl --fail --silent --location --retry 3 --output "$2" --url "$1"; }
        # Away from the repository's rust-toolchain.toml and .cargo/config.toml.
        cd "$(mktemp -d "$RUNNER_TEMP/bench-gate-XXXXXX")"
        tool=$RUNNER_TEMP/bench-gate-tool
        machine=$(uname -m | sed s/arm64/aarch64/)
        if [ "$(uname)" = Darwin ]; then target=$machine-apple-darwin; else target=$machine-unknown-linux-gnu; fi

        archive=bench-gate-$TAG-$target.tar.gz sum=''
        from_release() {
          download "$HOME_PAGE/releases/download/$TAG/$1" "$1" ||
            { [ -n "$SOURCE_TOKEN" ] && GH_TOKEN=$SOURCE_TOKEN GH_ENTERPRISE_TOKEN=$SOURCE_TOKEN gh release download "$TAG" --repo "$HOME_PAGE" --pattern "$1"; }
        }
        if [ "$KIND" = archive ]; then
          download "$ADDRESS" "$archive" || fail "Cannot download the archive in 'source'."
          sum=$PIN
        elif [ -n "$TAG" ] && from_release SHA256SUMS && from_release "$archive"; then
          sum=$(awk -v name="$archive" '$2 == name { print $1 }' SHA256SUMS)
        fi
        if [ -n "$sum" ]; then
          found=$(sha256sum "$archive" 2>/dev/null || shasum -a 256 "$archive")
          [ "${found%% *}" = "$sum" ] || fail "The archive's SHA-256 is ${found%% *}, not $sum."
          mkdir -p "$tool/bin"
          exec tar -xzf "$archive" -C "$tool/bin" bench-gate
        fi

        if [ "$KIND" = git ]; then
          git init -q sources
          git -C sources ${SOURCE_TOKEN:+-c "$HELPER"} fetch -q --depth=1 -- "$ADDRESS" "$PIN"
          git -C sources checkout -q FETCH_HEAD
          ADDRESS=$PWD/sources
        fi
        # Build scripts have no use for it.
        unset SOURCE_TOKEN
        needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$ADDRESS/Cargo.toml")
        present=$(cargo --version 2>/dev/null | cut -d . -f 2)
        if [ "${present:-0}" -lt "$(echo "${needed:-1.1}" | cut -d . -f 2)" ]; then
          export RUSTUP_HOME="$PWD/rustup" CARGO_HOME="$PWD/cargo" PATH="$PWD/cargo/bin:$PATH"
          unset RUSTUP_TOOLCHAIN
          download "${RUSTUP_UPDATE_ROOT:-https://static.rust-lang.org/rustup}/dist/$target/rustup-init" rustup-init ||
            fail "This source has no release for $target, and Rust cannot be fetched to build it. Name a release in 'source'."
          chmod +x rustup-init
          ./rustup-init -y --no-modify-path --profile minimal --default-toolchain "${needed:-stable}"
        fi
        cargo install --locked --force --root "$tool" --path "$ADDRESS"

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
