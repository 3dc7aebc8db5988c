#!/bin/sh
# Stands in for a compiler, under that one's name, and has it keep what a profiler names functions by.
for word; do
  shift
  case $word in
  -s | -g0 | -Wl,-[sS] | -Wl,--strip-all | -Wl,--strip-debug) ;;
  *) set -- "$@" "$word" ;;
  esac
done
# A wrapper such as ccache looks for the compiler again.
PATH=$BENCH_GATE_COMPILERS exec "${0##*/}" "$@" -g
