# shellcheck shell=sh disable=SC2154
# Joined into one line, so comments take whole lines. `bench_gate_notes` is set before it.

# Ends a command that writes to a pipe. Takes its status, the pipeline's number, and 1 if a failure ends the script.
bench_gate_writer() {
  case $1:$3:$- in
    0:* | 141:*) return 0 ;;
    # What Python, Rust and Node exit with when a write fails. Only writing tells whether the reader has left.
    1:1:*e* | 101:1:*e* | 120:1:*e*)
      if ! (echo) 2>/dev/null; then
        echo "bench-gate: a command before a closed pipe exited with code $1" >&2
        return 0
      fi ;;
  esac
  echo "$1" >"$bench_gate_notes.$$.$2" || kill $$
}

# Follows a pipeline, and gives it the status of its last command, or else of a writer that failed.
bench_gate_pipe() {
  set -- $? "$bench_gate_notes.$$.$1"
  [ -e "$2" ] || return "$1"
  read -r bench_gate_status <"$2"
  command -p rm -f "$2"
  [ "$1" = 0 ] || return "$1"
  return "$bench_gate_status"
}

trap '[ $? = 0 ] || command -p rm -f "$bench_gate_notes.$$".*' EXIT
