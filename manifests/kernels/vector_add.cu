// out = a + b: a transformer's residual connection.
#include "common.cuh"

extern "C" __global__ void vector_add(const bf16* __restrict__ a, const bf16* __restrict__ b, bf16* __restrict__ out,
                                      long long n) {
    elementwise(a, b, out, n, Sum());
}

extern "C" __global__ void vector_add_reference(const bf16* a, const bf16* b, bf16* out, long long n) {
    for (long long i = grid_thread(); i < n; i += grid_threads()) out[i] = narrow(widen(a[i]) + widen(b[i]));
}
