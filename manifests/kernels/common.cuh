// What the kernels share. It includes nothing, so that NVRTC alone can compile them.
#pragma once

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;
constexpr float LOWEST = -3.4e38f;

struct bf16 {
    unsigned short bits;
};

__device__ inline float widen(bf16 value) { return __uint_as_float(unsigned(value.bits) << 16); }

// Rounds to nearest, ties to even. Rounding a NaN's bits could carry into a zero.
__device__ inline bf16 narrow(float value) {
    const unsigned bits = __float_as_uint(value);
    const unsigned rounded = (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
    return {static_cast<unsigned short>(value == value ? rounded : 0x7fffu)};
}

// Neighbours that move in one access: 16 bytes at WIDE, where sizes allow it, else one element.
constexpr int WIDE = 8;

template <int N> struct alignas(2 * N) Pack {
    bf16 lane[N];
};

template <int N> __device__ inline Pack<N> load(const bf16* from) { return *reinterpret_cast<const Pack<N>*>(from); }
template <int N> __device__ inline void store(bf16* to, Pack<N> pack) { *reinterpret_cast<Pack<N>*>(to) = pack; }

__device__ inline long long grid_thread() { return static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline long long grid_threads() { return static_cast<long long>(gridDim.x) * blockDim.x; }

// out[i] = combine(a[i], b[i]), for any grid.
template <class Combine>
__device__ inline void elementwise(const bf16* a, const bf16* b, bf16* out, long long n, Combine combine) {
    const long long packed = n / WIDE * WIDE;
    for (long long i = grid_thread() * WIDE; i < packed; i += grid_threads() * WIDE) {
        const Pack<WIDE> left = load<WIDE>(a + i), right = load<WIDE>(b + i);
        Pack<WIDE> result;
        for (int j = 0; j < WIDE; j++) result.lane[j] = narrow(combine(widen(left.lane[j]), widen(right.lane[j])));
        store(out + i, result);
    }
    for (long long i = packed + grid_thread(); i < n; i += grid_threads()) {
        out[i] = narrow(combine(widen(a[i]), widen(b[i])));
    }
}

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
};

struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <class Combine> __device__ inline float warp_reduce(float value, Combine combine) {
    for (int offset = WARP / 2; offset > 0; offset /= 2) {
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, offset));
    }
    return value;
}

// Gives every thread the result. The block must be whole warps.
template <class Combine> __device__ inline float block_reduce(float value, Combine combine) {
    __shared__ float of_warp[WARP];
    value = warp_reduce(value, combine);
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warp[0];
    for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) value = combine(value, of_warp[warp]);
    __syncthreads();
    return value;
}
