// Merge-sorts N random integers, and checks the order.

#include "common.h"

static void merge(const uint32_t *from, uint32_t *to, size_t start, size_t middle, size_t end) {
    size_t left = start, right = middle;
    for (size_t i = start; i < end; i++) {
        int take_left = right == end || (left < middle && from[left] <= from[right]);
        to[i] = take_left ? from[left++] : from[right++];
    }
}

static size_t at_most(size_t value, size_t limit) { return value < limit ? value : limit; }

int main(int argc, char **argv) {
    if (argc != 2) fail("usage: sort N");
    size_t n = positive(argv[1]);
    uint32_t *keys = allocate(n, sizeof *keys), *spare = allocate(n, sizeof *spare);
    for (size_t i = 0; i < n; i++) keys[i] = next_random();

    for (size_t run = 1; run < n; run *= 2) {
        for (size_t start = 0; start < n; start += 2 * run) {
            merge(keys, spare, start, at_most(start + run, n), at_most(start + 2 * run, n));
        }
        uint32_t *merged = spare;
        spare = keys;
        keys = merged;
    }

    for (size_t i = 1; i < n; i++) {
        if (keys[i - 1] > keys[i]) fail("not sorted");
    }
    return 0;
}
