// out = silu(gate) * up: the activation between an MLP's projections.
#include "common.cuh"

struct GatedSilu {
    __device__ float operator()(float gate, float up) const { return __fdividef(gate, 1.0f + __expf(-gate)) * up; }
};

extern "C" __global__ void swiglu(const bf16* __restrict__ gate, const bf16* __restrict__ up, bf16* __restrict__ out,
                                  long long n) {
    elementwise(gate, up, out, n, GatedSilu());
}

extern "C" __global__ void swiglu_reference(const bf16* gate, const bf16* up, bf16* out, long long n) {
    for (long long i = grid_thread(); i < n; i += grid_threads()) {
        const float sigmoid = 0.5f + 0.5f * tanhf(0.5f * widen(gate[i]));
        out[i] = narrow(widen(gate[i]) * sigmoid * widen(up[i]));
    }
}
