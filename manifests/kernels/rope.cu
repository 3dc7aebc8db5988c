// Rotary position embedding, in place, over x[token][head][head_dim], a block to a token. Element i
// of a head turns with element i + head_dim / 2, as in Llama.
#include "common.cuh"

// head_dim floats: the token's cosines, then its sines, which all of its heads share.
extern __shared__ float dynamic_shared[];

__device__ inline float angle(int position, int pair, int head_dim, float theta) {
    return position * powf(theta, -2.0f * pair / head_dim);
}

extern "C" __global__ void rope(bf16* x, int heads, int head_dim, int first_position, float theta) {
    const int pairs = head_dim / 2;
    float* cosines = dynamic_shared;
    float* sines = dynamic_shared + pairs;
    for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
        sincosf(angle(first_position + blockIdx.x, pair, head_dim, theta), &sines[pair], &cosines[pair]);
    }
    __syncthreads();
    bf16* token = x + static_cast<long long>(blockIdx.x) * heads * head_dim;
    for (int i = threadIdx.x; i < heads * pairs; i += blockDim.x) {
        const int pair = i % pairs;
        bf16* first = token + i / pairs * head_dim + pair;
        const float a = widen(first[0]), b = widen(first[pairs]);
        first[0] = narrow(a * cosines[pair] - b * sines[pair]);
        first[pairs] = narrow(b * cosines[pair] + a * sines[pair]);
    }
}

extern "C" __global__ void rope_reference(bf16* x, int heads, int head_dim, int first_position, float theta) {
    for (int head = threadIdx.x; head < heads; head += blockDim.x) {
        bf16* vector = x + (static_cast<long long>(blockIdx.x) * heads + head) * head_dim;
        for (int i = 0, j = head_dim / 2; j < head_dim; i++, j++) {
            const float turn = angle(first_position + blockIdx.x, i, head_dim, theta);
            const float a = widen(vector[i]), b = widen(vector[j]);
            vector[i] = narrow(a * cosf(turn) - b * sinf(turn));
            vector[j] = narrow(a * sinf(turn) + b * cosf(turn));
        }
    }
}
