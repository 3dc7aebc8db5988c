// out[token] = table[ids[token]], a block to a token.
#include "common.cuh"

template <int N> __device__ void copy_row(const bf16* __restrict__ from, bf16* __restrict__ to, int hidden) {
    for (int i = threadIdx.x * N; i < hidden; i += blockDim.x * N) store(to + i, load<N>(from + i));
}

extern "C" __global__ void embedding(const int* __restrict__ ids, const bf16* __restrict__ table,
                                     bf16* __restrict__ out, int hidden) {
    const bf16* from = table + static_cast<long long>(ids[blockIdx.x]) * hidden;
    bf16* to = out + static_cast<long long>(blockIdx.x) * hidden;
    if (hidden % WIDE == 0) {
        copy_row<WIDE>(from, to, hidden);
    } else {
        copy_row<1>(from, to, hidden);
    }
}

extern "C" __global__ void embedding_reference(const int* ids, const bf16* table, bf16* out, int hidden) {
    const long long token = blockIdx.x, id = ids[token];
    for (int i = threadIdx.x; i < hidden; i += blockDim.x) out[token * hidden + i] = table[id * hidden + i];
}
