// Vector types, structs and fp8. Each reference has the manifest's values written into it.

extern "C" __global__ void vectors(uint3 sizes, float4 weights, float* y) {
    *y = sizes.x * weights.x + sizes.y * weights.y + sizes.z * weights.w;
}

extern "C" __global__ void vectors_reference(uint3, float4, float* y) { *y = 1 * 10 + 2 * 100 + 3 * 1000; }

// 128 bytes, with padding after `flag` and at its end.
struct Parameters {
    char flag;
    const float* x;
    float* y;
    long long strides[12];
    int n;
};

extern "C" __global__ void gather(Parameters p) {
    for (int i = threadIdx.x; i < p.n; i += blockDim.x) p.y[i] = p.flag * p.x[i * p.strides[11]];
}

extern "C" __global__ void gather_reference(Parameters p) {
    for (int i = threadIdx.x; i < 64; i += blockDim.x) p.y[i] = 3 * p.x[2 * i];
}

// From e4m3, for numbers that are not subnormal.
extern "C" __global__ void widen(const unsigned char* x, float* y) {
    *y = __uint_as_float((*x & 0x80u) << 24 | (((*x & 0x7fu) << 20) + (120u << 23)));
}

extern "C" __global__ void widen_reference(const unsigned char*, float* y) { *y = 1; }
