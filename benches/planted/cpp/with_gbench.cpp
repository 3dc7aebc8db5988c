#include <benchmark/benchmark.h>

#include "kinds.h"

static void kind(benchmark::State& state, void (*call)()) {
  for (auto _ : state) call();
}

BENCHMARK_CAPTURE(kind, steady, kinds::steady);
BENCHMARK_CAPTURE(kind, stall, kinds::stall);
BENCHMARK_CAPTURE(kind, late, [] { kinds::late(3000); });
BENCHMARK_CAPTURE(kind, sleep, kinds::sleep);
BENCHMARK_CAPTURE(kind, io, kinds::io);
BENCHMARK_CAPTURE(kind, lock, kinds::lock);
BENCHMARK_CAPTURE(kind, parallel, kinds::parallel);
BENCHMARK_CAPTURE(kind, garbage, kinds::garbage);
BENCHMARK_CAPTURE(kind, growth, [] { kinds::growth(10000); });
BENCHMARK_CAPTURE(kind, subprocess, kinds::subprocess);

BENCHMARK_MAIN();
