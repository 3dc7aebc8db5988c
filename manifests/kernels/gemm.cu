// y[m][n] = x[m][k] times the transpose of w[n][k], as a linear layer stores it, summed in f32.
// A block of 16 x 16 threads makes a 64 x 64 tile of y, 4 x 4 to a thread, from slices of x and w
// staged in shared memory. It uses no tensor cores.
#include "common.cuh"

constexpr int SIDE = 16;
constexpr int PER_THREAD = 4;
constexpr int TILE = SIDE * PER_THREAD;
constexpr int DEPTH = 16;

// Transposed, and padded so that the threads that write one row of the source meet different banks.
using Slice = float[DEPTH][TILE + 2];

__device__ inline void stage(Slice& slice, const bf16* __restrict__ source, int rows, int k, int first_row, int depth) {
    for (int i = 0; i < PER_THREAD; i++) {
        const int in_tile = threadIdx.y + i * SIDE, row = first_row + in_tile, column = depth + threadIdx.x;
        const bool inside = row < rows && column < k;
        slice[threadIdx.x][in_tile] = inside ? widen(source[static_cast<long long>(row) * k + column]) : 0.0f;
    }
}

extern "C" __global__ void gemm(const bf16* __restrict__ x, const bf16* __restrict__ w, bf16* __restrict__ y, int m,
                                int n, int k) {
    __shared__ Slice x_slice, w_slice;
    const int first_row = blockIdx.y * TILE, first_column = blockIdx.x * TILE;
    float sums[PER_THREAD][PER_THREAD] = {};
    for (int depth = 0; depth < k; depth += DEPTH) {
        stage(x_slice, x, m, k, first_row, depth);
        stage(w_slice, w, n, k, first_column, depth);
        __syncthreads();
        for (int d = 0; d < DEPTH; d++) {
            for (int i = 0; i < PER_THREAD; i++) {
                for (int j = 0; j < PER_THREAD; j++) {
                    sums[i][j] += x_slice[d][threadIdx.y + i * SIDE] * w_slice[d][threadIdx.x + j * SIDE];
                }
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < PER_THREAD; i++) {
        for (int j = 0; j < PER_THREAD; j++) {
            const int row = first_row + threadIdx.y + i * SIDE, column = first_column + threadIdx.x + j * SIDE;
            if (row < m && column < n) y[static_cast<long long>(row) * n + column] = narrow(sums[i][j]);
        }
    }
}

// For any one-dimensional grid.
extern "C" __global__ void gemm_reference(const bf16* x, const bf16* w, bf16* y, int m, int n, int k) {
    for (long long i = grid_thread(); i < static_cast<long long>(m) * n; i += grid_threads()) {
        const long long row = i / n, column = i % n;
        float sum = 0.0f;
        for (int d = 0; d < k; d++) sum += widen(x[row * k + d]) * widen(w[column * k + d]);
        y[i] = narrow(sum);
    }
}
