// Softmax, a block to a row. One pass finds both the maximum and the sum, by rescaling the sum
// whenever the maximum rises.
#include "common.cuh"

template <int N> __device__ void softmax_row(const bf16* __restrict__ x, bf16* __restrict__ y, int columns) {
    float own_max = LOWEST, own_sum = 0.0f;
    for (int i = threadIdx.x * N; i < columns; i += blockDim.x * N) {
        const Pack<N> pack = load<N>(x + i);
        float risen = own_max;
        for (int j = 0; j < N; j++) risen = fmaxf(risen, widen(pack.lane[j]));
        own_sum *= __expf(own_max - risen);
        for (int j = 0; j < N; j++) own_sum += __expf(widen(pack.lane[j]) - risen);
        own_max = risen;
    }
    const float row_max = block_reduce(own_max, Max());
    const float scale = 1.0f / block_reduce(own_sum * __expf(own_max - row_max), Sum());
    for (int i = threadIdx.x * N; i < columns; i += blockDim.x * N) {
        Pack<N> pack = load<N>(x + i);
        for (int j = 0; j < N; j++) pack.lane[j] = narrow(__expf(widen(pack.lane[j]) - row_max) * scale);
        store(y + i, pack);
    }
}

extern "C" __global__ void softmax(const bf16* __restrict__ x, bf16* __restrict__ y, int columns) {
    const long long row = static_cast<long long>(blockIdx.x) * columns;
    if (columns % WIDE == 0) {
        softmax_row<WIDE>(x + row, y + row, columns);
    } else {
        softmax_row<1>(x + row, y + row, columns);
    }
}

extern "C" __global__ void softmax_reference(const bf16* x, bf16* y, int columns) {
    if (threadIdx.x != 0) return;
    const long long row = static_cast<long long>(blockIdx.x) * columns;
    float row_max = LOWEST;
    for (int i = 0; i < columns; i++) row_max = fmaxf(row_max, widen(x[row + i]));
    double sum = 0.0;
    for (int i = 0; i < columns; i++) sum += expf(widen(x[row + i]) - row_max);
    for (int i = 0; i < columns; i++) y[row + i] = narrow(expf(widen(x[row + i]) - row_max) / float(sum));
}
