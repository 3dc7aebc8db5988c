// What the example programs share.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static inline _Noreturn void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static inline size_t positive(const char *text) {
    char *end;
    long long value = strtoll(text, &end, 10);
    if (*end || value <= 0 || value > INT32_MAX) fail("a size must be a whole number from 1 to 2147483647");
    return (size_t)value;
}

static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) fail("out of memory");
    return memory;
}

// Xorshift from a fixed seed, so that every run does the same work.
static inline uint32_t next_random(void) {
    static uint32_t state = 2463534242u;
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state;
}

// From -1 to 1.
static inline float *random_floats(size_t count) {
    float *values = allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = (float)(next_random() >> 8) / (1 << 23) - 1;
    return values;
}
