// One token's grouped-query attention over caches of keys and values [kv_len][kv_heads][HEAD_DIM], a
// block to a query head. Each warp keeps a running softmax over its share of the positions.
#include "common.cuh"

#ifndef HEAD_DIM
#define HEAD_DIM 128
#endif

constexpr int PER_LANE = (HEAD_DIM + WARP - 1) / WARP;

__device__ inline long long cached_at(int position, int kv_heads) {
    const int kv_head = blockIdx.x / (gridDim.x / kv_heads);
    return (static_cast<long long>(position) * kv_heads + kv_head) * HEAD_DIM;
}

// This lane's element `j` of a head, or zero past its end.
__device__ inline float own(const bf16* head, int j) {
    const int d = threadIdx.x % WARP + j * WARP;
    return d < HEAD_DIM ? widen(head[d]) : 0.0f;
}

extern "C" __global__ void attention(const bf16* __restrict__ queries, const bf16* __restrict__ keys,
                                     const bf16* __restrict__ values, bf16* __restrict__ out, int kv_heads,
                                     int kv_len) {
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, warps = blockDim.x / WARP;
    float query[PER_LANE], mixed[PER_LANE] = {}, own_max = LOWEST, own_sum = 0.0f;
    for (int j = 0; j < PER_LANE; j++) query[j] = own(queries + blockIdx.x * HEAD_DIM, j) * rsqrtf(float(HEAD_DIM));

    for (int position = warp; position < kv_len; position += warps) {
        const long long at = cached_at(position, kv_heads);
        float share = 0.0f;
        for (int j = 0; j < PER_LANE; j++) share += query[j] * own(keys + at, j);
        const float score = warp_reduce(share, Sum()), risen = fmaxf(own_max, score);
        const float fade = __expf(own_max - risen), weight = __expf(score - risen);
        for (int j = 0; j < PER_LANE; j++) mixed[j] = mixed[j] * fade + weight * own(values + at, j);
        own_sum = own_sum * fade + weight;
        own_max = risen;
    }

    __shared__ float of_warp[WARP][PER_LANE * WARP];
    const float fade = __expf(own_max - block_reduce(own_max, Max()));
    for (int j = 0; j < PER_LANE; j++) of_warp[warp][lane + j * WARP] = mixed[j] * fade;
    const float sum = block_reduce(lane == 0 ? own_sum * fade : 0.0f, Sum());
    for (int d = threadIdx.x; d < HEAD_DIM; d += blockDim.x) {
        float total = 0.0f;
        for (int other = 0; other < warps; other++) total += of_warp[other][d];
        out[blockIdx.x * HEAD_DIM + d] = narrow(total / sum);
    }
}

__device__ inline float plain_score(const bf16* query, const bf16* key) {
    float dot = 0.0f;
    for (int d = 0; d < HEAD_DIM; d++) dot += widen(query[d]) * widen(key[d]);
    return dot / sqrtf(float(HEAD_DIM));
}

// Scores of normal inputs are small, so their exponentials need no maximum taken off.
extern "C" __global__ void attention_reference(const bf16* queries, const bf16* keys, const bf16* values, bf16* out,
                                               int kv_heads, int kv_len) {
    for (int d = threadIdx.x; d < HEAD_DIM; d += blockDim.x) {
        float sum = 0.0f, total = 0.0f;
        for (int position = 0; position < kv_len; position++) {
            const long long at = cached_at(position, kv_heads);
            const float weight = expf(plain_score(queries + blockIdx.x * HEAD_DIM, keys + at));
            sum += weight;
            total += weight * widen(values[at + d]);
        }
        out[blockIdx.x * HEAD_DIM + d] = narrow(total / sum);
    }
}
