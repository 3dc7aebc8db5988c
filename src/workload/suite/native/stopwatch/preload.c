// Loaded into a benchmark's process, where it stands between the harness and the monotonic clock.
// mod.rs says what the variables mean. Only the main thread's readings are accounted for.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
// Nobody else's turn on the core fits into a shorter gap between two readings.
#define SHORTEST_TURN 20000

struct mark {
  int64_t wall, cpu, process_cpu, queued, sleeps;
};

struct tally {
  int64_t wall, cpu, helpers, blocked, readings;
};

static int (*real_clock)(clockid_t, struct timespec *);
static ssize_t (*real_write)(int, const void *, size_t);

static __thread __attribute__((tls_model("initial-exec"))) int is_main;
static pid_t owner;
static char *report;
static int schedstat = -1, is_watching, is_forgiving;
static int64_t clock_speedup = 1, warm_up_clock_speedup, slow_readings, last_reading;
static struct mark mark;
static struct tally tally;
// What every thread's readings are moved by.
static _Atomic int64_t shift;
static _Atomic int64_t other_readings;

static struct {
  long long step, frozen, steps;
  // By clock: the monotonic one, and the process's and the thread's CPU time.
  _Atomic int64_t readings[CLOCK_THREAD_CPUTIME_ID + 1];
} script;

static int64_t at_least(int64_t least, int64_t value) { return value < least ? least : value; }
static int64_t at_most(int64_t most, int64_t value) { return value > most ? most : value; }

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  real_clock(clock, &now);
  return now.tv_sec * SECOND + now.tv_nsec;
}

static struct mark take_mark(void) {
  struct rusage usage;
  char text[96] = "";
  struct mark now = {.cpu = read_clock(CLOCK_THREAD_CPUTIME_ID), .process_cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID)};
  getrusage(RUSAGE_THREAD, &usage);
  now.sleeps = usage.ru_nvcsw;
  const char *second_field = pread(schedstat, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
  now.queued = second_field ? atoll(second_field) : 0;
  now.wall = read_clock(CLOCK_MONOTONIC);
  return now;
}

// Returns how much of the time since the last mark this thread was kept from its core.
static int64_t account(int64_t wall) {
  struct mark before = mark;
  mark = take_mark();
  if (!before.wall) return 0;
  int64_t passed = wall - before.wall, cpu = at_least(0, mark.cpu - before.cpu), away = at_least(0, passed - cpu);
  // A thread that never slept was robbed of all the rest, if only by the hypervisor.
  int64_t robbed = mark.sleeps == before.sleeps ? away : at_most(away, mark.queued - before.queued);
  tally.wall += passed;
  tally.cpu += cpu;
  tally.helpers += mark.process_cpu - before.process_cpu - cpu;
  tally.blocked += away - robbed;
  return robbed;
}

// The shift for the main thread's reading at `now`.
static int64_t advance(int64_t now) {
  int64_t gap = last_reading ? now - last_reading : 0, moved = shift, own_cost = 0;
  last_reading = now;
  tally.readings += is_watching;
  if ((is_watching || is_forgiving) && (gap > SHORTEST_TURN || !mark.wall)) {
    int64_t robbed = at_most(gap, account(now));
    if (is_forgiving) {
      gap -= robbed;
      moved -= robbed;
      own_cost = mark.wall - now;
    }
    last_reading = mark.wall;
  }
  moved += slow_readings > 0 ? gap / clock_speedup - gap : gap * (clock_speedup - 1);
  slow_readings -= slow_readings > 0;
  atomic_store_explicit(&shift, moved - own_cost, memory_order_relaxed);
  return moved;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  if (!real_clock) real_clock = dlsym(RTLD_NEXT, "clock_gettime");
  int failed = real_clock(clock, time);
  if (!failed && script.step && clock >= CLOCK_MONOTONIC && clock <= CLOCK_THREAD_CPUTIME_ID) {
    int64_t now = SECOND + script.step * at_most(script.steps, at_least(0, ++script.readings[clock] - script.frozen));
    *time = (struct timespec){now / SECOND, now % SECOND};
    return 0;
  }
  if (failed || clock != CLOCK_MONOTONIC) return failed;
  int64_t now = time->tv_sec * SECOND + time->tv_nsec;
  if (is_watching && !is_main) other_readings++;
  now += is_main ? advance(now) : shift;
  *time = (struct timespec){now / SECOND, now % SECOND};
  return 0;
}

static void write_report(void) {
  if (!is_watching || getpid() != owner) return;
  is_watching = 0;
  if (is_main && mark.wall) account(read_clock(CLOCK_MONOTONIC));
  FILE *file = fopen(report, "w");
  if (!file) return;
  fprintf(file, "%jd %jd %jd %jd %jd\n", (intmax_t)tally.wall, (intmax_t)tally.cpu, (intmax_t)tally.helpers,
          (intmax_t)tally.blocked, (intmax_t)(tally.readings + other_readings));
  fclose(file);
}

static int says(const void *text, size_t length, const char *words) {
  return memmem(text, length, words, strlen(words)) != NULL;
}

// Criterion announces each stage of a benchmark.
ssize_t write(int descriptor, const void *text, size_t length) {
  if (!real_write) real_write = dlsym(RTLD_NEXT, "write");
  if (script.step && descriptor <= STDERR_FILENO && says(text, length, ": Profiling for ")) script.readings[CLOCK_MONOTONIC] = 0;
  if (warm_up_clock_speedup && is_main && descriptor <= STDERR_FILENO && says(text, length, "Benchmarking ")) {
    clock_speedup = says(text, length, ": Warming up for ") ? warm_up_clock_speedup : 1;
    last_reading = 0;
    if (says(text, length, ": Analyzing")) {
      write_report();
    } else if (!says(text, length, ": Collecting ")) {
      tally = (struct tally){0};
    }
    // Or a wait since the last mark would be taken off the next sample, which never had it.
    mark.wall = 0;
  }
  return real_write(descriptor, text, length);
}

static int64_t number(const char *variable, int64_t otherwise) {
  const char *value = getenv(variable);
  return value ? atoll(value) : otherwise;
}

__attribute__((constructor)) static void start(void) {
  const char *scripted = getenv("BENCH_GATE_CLOCK_SCRIPT");
  if (scripted) sscanf(scripted, "%lld %lld %lld", &script.step, &script.frozen, &script.steps);
  const char *mode = getenv("BENCH_GATE_STOPWATCH"), *file = getenv("BENCH_GATE_STOPWATCH_REPORT");
  // The benchmark's children keep the true clock. Google Benchmark starts itself again, and stays the same process.
  if (!mode || !file || number("BENCH_GATE_STOPWATCH_OWNER", getpid()) != getpid()) return;
  if (!real_clock) real_clock = dlsym(RTLD_NEXT, "clock_gettime");
  is_watching = !strcmp(mode, "watch");
  is_forgiving = !strcmp(mode, "own") || !strcmp(mode, "own-and-waits");
  clock_speedup = number("BENCH_GATE_CLOCK_SPEEDUP", 1);
  warm_up_clock_speedup = number("BENCH_GATE_WARM_UP_CLOCK_SPEEDUP", 0);
  slow_readings = number("BENCH_GATE_SLOW_READINGS", 0);
  report = strdup(file);
  schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  owner = getpid();
  is_main = 1;
  char id[24];
  snprintf(id, sizeof id, "%jd", (intmax_t)owner);
  setenv("BENCH_GATE_STOPWATCH_OWNER", id, 1);
}

__attribute__((destructor)) static void finish(void) { write_report(); }
