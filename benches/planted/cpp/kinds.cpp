#include "kinds.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "planted.h"

extern char** environ;

namespace kinds {
namespace {

// Steps that take about 0.1 ms.
constexpr long UNIT = 75'000;
// A call that is long beside a sleep, or the start of a thread or a process.
constexpr long LONG = 20 * UNIT;
constexpr std::chrono::milliseconds PAUSE{1};

template <typename Value>
void keep(Value value) {
  asm volatile("" : : "r"(value) : "memory");
}

uint64_t mix(uint64_t hash, uint64_t value) { return (hash ^ (hash >> 29) ^ value) * 0x9e3779b97f4a7c15; }

[[gnu::noinline]] void work(long steps) {
  uint64_t hash = 1;
  for (long step = 0; step < steps; step++) hash = mix(hash, step);
  keep(hash);
}

}  // namespace

void steady() { work(PLANTED == "steady" ? UNIT * 14 / 10 : UNIT); }

// Random, since a short command would never count up to a period.
void stall() {
  static std::mt19937 random{std::random_device{}()};
  work(UNIT);
  if (PLANTED == "stall" && random() % 1200 == 0) work(600 * UNIT);
}

void late(long after) {
  static long calls;
  work(UNIT);
  if (PLANTED == "late" && ++calls > after) work(UNIT * 6 / 10);
}

void sleep() {
  work(LONG);
  if (PLANTED == "sleep") std::this_thread::sleep_for(PAUSE);
}

// A record is written in small pieces instead of at once.
void io() {
  static FILE* const log = std::tmpfile();
  static const char record[4096] = {};
  const size_t piece = PLANTED == "io" ? 64 : sizeof record;
  work(UNIT);
  for (size_t at = 0; at < sizeof record; at += piece) {
    if (!log || pwrite(fileno(log), record + at, piece, at) < 0) std::abort();
  }
}

// Another thread keeps the lock while it waits.
void lock() {
  std::mutex state;
  std::promise<void> taken;
  auto once_taken = taken.get_future();
  std::thread other([&] {
    std::unique_lock guard(state);
    const auto deadline = std::chrono::steady_clock::now() + PAUSE;
    taken.set_value();
    if (PLANTED != "lock") guard.unlock();
    std::this_thread::sleep_until(deadline);
  });
  once_taken.wait();
  std::lock_guard guard(state);
  work(LONG);
  other.join();
}

void parallel() {
  auto share = std::async(PLANTED == "parallel" ? std::launch::deferred : std::launch::async, work, LONG * 7 / 10);
  work(LONG);
  share.get();
}

void garbage() {
  work(UNIT);
  if (PLANTED == "garbage") {
    std::vector<std::vector<uint32_t>> rows(2200, std::vector<uint32_t>(12));
    keep(rows.data());
  }
}

// A journal that every call reads is no longer emptied.
void growth(long doubling) {
  static long calls;
  static std::vector<uint64_t> journal;
  calls++;
  journal.resize((PLANTED == "growth" ? calls : calls % 16) * UNIT / doubling, calls);
  keep(std::accumulate(journal.begin(), journal.end(), uint64_t{1}, [](auto hash, auto it) { return mix(hash, it); }));
  work(UNIT);
}

void subprocess() {
  work(LONG);
  if (PLANTED == "subprocess") {
    char name[] = "true";
    char* arguments[] = {name, nullptr};
    pid_t child;
    if (posix_spawnp(&child, name, nullptr, nullptr, arguments, environ)) std::abort();
    waitpid(child, nullptr, 0);
  }
}

}  // namespace kinds
