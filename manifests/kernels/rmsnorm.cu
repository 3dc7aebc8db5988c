// y = x / sqrt(mean(x^2) + EPSILON), a block to a row. The learned scale is taken to be folded into
// the projection that follows.
#include "common.cuh"

#ifndef EPSILON
#define EPSILON 1e-5
#endif

template <int N> __device__ void normalise_row(const bf16* __restrict__ x, bf16* __restrict__ y, int hidden) {
    float squares = 0.0f;
    for (int i = threadIdx.x * N; i < hidden; i += blockDim.x * N) {
        const Pack<N> pack = load<N>(x + i);
        for (int j = 0; j < N; j++) squares += widen(pack.lane[j]) * widen(pack.lane[j]);
    }
    const float scale = rsqrtf(block_reduce(squares, Sum()) / hidden + float(EPSILON));
    for (int i = threadIdx.x * N; i < hidden; i += blockDim.x * N) {
        Pack<N> pack = load<N>(x + i);
        for (int j = 0; j < N; j++) pack.lane[j] = narrow(widen(pack.lane[j]) * scale);
        store(y + i, pack);
    }
}

extern "C" __global__ void rmsnorm(const bf16* __restrict__ x, bf16* __restrict__ y, int hidden) {
    const long long row = static_cast<long long>(blockIdx.x) * hidden;
    if (hidden % WIDE == 0) {
        normalise_row<WIDE>(x + row, y + row, hidden);
    } else {
        normalise_row<1>(x + row, y + row, hidden);
    }
}

extern "C" __global__ void rmsnorm_reference(const bf16* x, bf16* y, int hidden) {
    if (threadIdx.x != 0) return;
    const long long row = static_cast<long long>(blockIdx.x) * hidden;
    float squares = 0.0f;
    for (int i = 0; i < hidden; i++) squares += widen(x[row + i]) * widen(x[row + i]);
    const float root_mean_square = sqrtf(squares / hidden + float(EPSILON));
    for (int i = 0; i < hidden; i++) y[row + i] = narrow(widen(x[row + i]) / root_mean_square);
}
