// Multiplies two N x N matrices in one of two loop orders, and prints the product's trace.

#include <string.h>

#include "common.h"

static void naive(size_t n, const float *a, const float *b, float *product) {
    for (size_t row = 0; row < n; row++) {
        for (size_t column = 0; column < n; column++) {
            float sum = 0;
            for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
            product[row * n + column] = sum;
        }
    }
}

// The innermost loop walks along rows, so each cache line is used whole.
static void reordered(size_t n, const float *a, const float *b, float *restrict product) {
    for (size_t row = 0; row < n; row++) {
        for (size_t k = 0; k < n; k++) {
            for (size_t column = 0; column < n; column++) product[row * n + column] += a[row * n + k] * b[k * n + column];
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 3) fail("usage: matmul naive|reordered N");
    size_t n = positive(argv[2]);
    float *a = random_floats(n * n), *b = random_floats(n * n), *product = allocate(n * n, sizeof *product);
    if (!strcmp(argv[1], "naive")) {
        naive(n, a, b, product);
    } else if (!strcmp(argv[1], "reordered")) {
        reordered(n, a, b, product);
    } else {
        fail("the variant is naive or reordered");
    }

    double trace = 0;
    for (size_t i = 0; i < n; i++) trace += product[i * n + i];
    printf("%.3f\n", trace);
    return 0;
}
