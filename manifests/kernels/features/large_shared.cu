// Reverses an array through more shared memory than a launch gets without asking.

extern __shared__ float dynamic_shared[];

extern "C" __global__ void reverse_reference(const float* x, float* y, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[n - 1 - i];
}

extern "C" __global__ void reverse(const float* x, float* y, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) dynamic_shared[i] = x[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = dynamic_shared[n - 1 - i];
}
