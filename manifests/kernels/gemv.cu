// y[n] = w[n][k] times x[k], a warp to a row: every projection of a decode step at batch 1.
#include "common.cuh"

template <int N> __device__ float share_of_dot(const bf16* __restrict__ x, const bf16* __restrict__ row, int k) {
    float sum = 0.0f;
    for (int i = threadIdx.x % WARP * N; i < k; i += WARP * N) {
        const Pack<N> left = load<N>(x + i), right = load<N>(row + i);
        for (int j = 0; j < N; j++) sum += widen(left.lane[j]) * widen(right.lane[j]);
    }
    return sum;
}

extern "C" __global__ void gemv(const bf16* __restrict__ x, const bf16* __restrict__ w, bf16* __restrict__ y, int n,
                                int k) {
    const long long row = grid_thread() / WARP;
    if (row >= n) return;
    const float share = k % WIDE == 0 ? share_of_dot<WIDE>(x, w + row * k, k) : share_of_dot<1>(x, w + row * k, k);
    const float sum = warp_reduce(share, Sum());
    if (threadIdx.x % WARP == 0) y[row] = narrow(sum);
}

extern "C" __global__ void gemv_reference(const bf16* x, const bf16* w, bf16* y, int n, int k) {
    for (long long row = grid_thread(); row < n; row += grid_threads()) {
        float sum = 0.0f;
        for (int i = 0; i < k; i++) sum += widen(x[i]) * widen(w[row * k + i]);
        y[row] = narrow(sum);
    }
}
