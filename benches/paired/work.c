// The workloads of the paired benchmark, and its noisy neighbour. Each does UNITS equal pieces of
// work, so that 3% more units is a true slowdown of 3%.
#define _DEFAULT_SOURCE
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "amount.h" // UNITS, PART_UNIT and SLEEP_US

// Read at run time, so that both sides have the same code: another layout alone moves it by 2%.
#define AMOUNT __attribute__((section(".data"))) static volatile
AMOUNT long units = UNITS, sleep_us = SLEEP_US;
AMOUNT double part_unit = PART_UNIT;

static volatile uint64_t sink;

static uint64_t next(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 32;
}

static int ascending(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

// Branches and calls on data that fits the first-level cache.
static void compute(void) {
    uint64_t state = 1;
    uint32_t keys[256];
    for (long unit = 0; unit < units; unit++) {
        for (size_t i = 0; i < 256; i++) keys[i] = (uint32_t)next(&state);
        qsort(keys, 256, sizeof *keys, ascending);
        sink += keys[128];
    }
}

// Page faults, then dependent reads from all over the new memory.
static void memory(void) {
    uint64_t state = 1, words = (uint64_t)units * 2048;
    uint64_t *block = malloc(words * sizeof *block);
    if (!block) exit(1);
    for (uint64_t i = 0; i < words; i++) block[i] = next(&state);
    for (long read = 0; read < units * 128L; read++) state += block[next(&state) * words >> 32];
    sink = state;
}

static void startup(char *self) {
    char *arguments[] = {self, "nothing", NULL}, *environment[] = {NULL};
    for (long unit = 0; unit < units; unit++) {
        pid_t child;
        if (posix_spawn(&child, self, NULL, NULL, arguments, environment) != 0) exit(1);
        waitpid(child, NULL, 0);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double cpu_seconds(int whose) {
    struct rusage used;
    getrusage(whose, &used);
    return used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

static void spin_for(double share_of_the_time_so_far) {
    double own = cpu_seconds(RUSAGE_SELF);
    double end = own + (own + cpu_seconds(RUSAGE_CHILDREN)) * share_of_the_time_so_far;
    while (cpu_seconds(RUSAGE_SELF) < end) sink++;
}

// Writes over 64 MiB for 10 to 300 ms, rests for 10 to 300 ms, and so on until its parent is gone.
static void neighbour(void) {
    enum { MIB = 1 << 20 };
    uint64_t state = (uint64_t)getpid();
    char *block = malloc(64 * MIB);
    if (!block) exit(1);
    for (pid_t parent = getppid(); getppid() == parent;) {
        double end = now() + (10 + next(&state) % 290) / 1e3;
        while (now() < end) memset(block + next(&state) % 64 * MIB, (int)state, MIB);
        sink += (uint64_t)block[next(&state) % MIB];
        usleep(1000 * (10 + next(&state) % 290));
    }
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    if (strcmp(arguments[1], "nothing") == 0) return 0;
    if (strcmp(arguments[1], "compute") == 0) compute();
    else if (strcmp(arguments[1], "memory") == 0) memory();
    else if (strcmp(arguments[1], "startup") == 0) startup(arguments[0]);
    else if (strcmp(arguments[1], "neighbour") == 0) neighbour();
    else return 2;
    // A process is too large a unit to add 1% with, so the remainder is spun.
    if (part_unit > 0) spin_for(part_unit / units);
    // Stands for a slower machine.
    if (getenv("SLOWER_BY")) spin_for(atof(getenv("SLOWER_BY")));
    if (sleep_us > 0) usleep(sleep_us);
    return 0;
}
