// A decoder's operations in float32. Each reports its own time per call, in the `lines` format,
// since a call takes far less time than starting a process.

#include <math.h>
#include <string.h>
#include <time.h>

#include "common.h"

enum { SAMPLES = 15 };
static const double SAMPLE_SECONDS = 0.002;

// `rows` vectors of `width` values. Only `linear` has `outputs` differ from `width`.
struct operands {
    size_t rows, width, outputs;
    const float *x, *y, *weights;
    float *out;
};

static void rmsnorm(const struct operands *o) {
    for (size_t at = 0; at < o->rows * o->width; at += o->width) {
        float squares = 0;
        for (size_t i = 0; i < o->width; i++) squares += o->x[at + i] * o->x[at + i];
        float scale = 1 / sqrtf(squares / (float)o->width + 1e-5f);
        for (size_t i = 0; i < o->width; i++) o->out[at + i] = o->x[at + i] * scale * o->y[i];
    }
}

static void softmax(const struct operands *o) {
    for (size_t at = 0; at < o->rows * o->width; at += o->width) {
        float largest = o->x[at], sum = 0;
        for (size_t i = 0; i < o->width; i++) largest = fmaxf(largest, o->x[at + i]);
        for (size_t i = 0; i < o->width; i++) sum += o->out[at + i] = expf(o->x[at + i] - largest);
        for (size_t i = 0; i < o->width; i++) o->out[at + i] /= sum;
    }
}

static void swiglu(const struct operands *o) {
    for (size_t i = 0; i < o->rows * o->width; i++) o->out[i] = o->x[i] / (1 + expf(-o->x[i])) * o->y[i];
}

static void add(const struct operands *o) {
    for (size_t i = 0; i < o->rows * o->width; i++) o->out[i] = o->x[i] + o->y[i];
}

static float dot(const float *a, const float *b, size_t count) {
    float sum = 0;
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

// Independent sums, which the processor can work on at once.
static float dot_unrolled(const float *a, const float *b, size_t count) {
    float sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        for (size_t lane = 0; lane < 4; lane++) sums[lane] += a[i + lane] * b[i + lane];
    }
    return sums[0] + sums[1] + sums[2] + sums[3] + dot(a + i, b + i, count - i);
}

static inline void linear(const struct operands *o, float (*product)(const float *, const float *, size_t)) {
    for (size_t row = 0; row < o->rows; row++) {
        for (size_t i = 0; i < o->outputs; i++) {
            o->out[row * o->outputs + i] = product(o->x + row * o->width, o->weights + i * o->width, o->width);
        }
    }
}

static void linear_scalar(const struct operands *o) { linear(o, dot); }
static void linear_unrolled(const struct operands *o) { linear(o, dot_unrolled); }

typedef void operation(const struct operands *);

static const struct {
    const char *name;
    operation *run;
    int has_weights;
} OPERATIONS[] = {
    {"rmsnorm", rmsnorm, 0}, {"softmax", softmax, 0},             {"swiglu", swiglu, 0},
    {"add", add, 0},         {"linear_scalar", linear_scalar, 1}, {"linear_unrolled", linear_unrolled, 1},
};

// Processor time, which a busy machine disturbs far less than it does the clock on the wall.
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// `volatile` keeps the compiler from merging calls whose results nobody reads.
static double seconds_for(size_t calls, operation *volatile run, const struct operands *operands) {
    double start = now();
    for (size_t call = 0; call < calls; call++) run(operands);
    return now() - start;
}

static void report(operation *run, const struct operands *operands) {
    size_t calls = 1;
    while (seconds_for(calls, run, operands) < SAMPLE_SECONDS) calls *= 2;
    for (int sample = 0; sample < SAMPLES; sample++) {
        printf("time %.4f us\n", seconds_for(calls, run, operands) / (double)calls * 1e6);
    }
}

int main(int argc, char **argv) {
    for (size_t i = 0; i < sizeof OPERATIONS / sizeof *OPERATIONS; i++) {
        int has_weights = OPERATIONS[i].has_weights;
        if (argc != 4 + has_weights || strcmp(argv[1], OPERATIONS[i].name)) continue;
        struct operands o = {.rows = positive(argv[2]), .width = positive(argv[3]), .outputs = positive(argv[argc - 1])};
        o.x = random_floats(o.rows * o.width);
        o.y = random_floats(o.rows * o.width);
        o.weights = has_weights ? random_floats(o.outputs * o.width) : NULL;
        o.out = allocate(o.rows * o.outputs, sizeof *o.out);
        report(OPERATIONS[i].run, &o);
        return 0;
    }
    fail("usage: ops rmsnorm|softmax|swiglu|add ROWS WIDTH, or ops linear_scalar|linear_unrolled ROWS WIDTH OUTPUTS");
}
