// As projects write their files: the C++ library, cuBLAS, a template and its launcher. NVRTC cannot compile it.
#include <cublas_v2.h>

#include <cstdint>
#include <vector>

namespace ops {

template <int STEP, class T> __global__ void scale(const T* x, T* y, std::int32_t n) {
    for (int i = threadIdx.x; i < n; i += STEP) y[i] = 2 * x[i];
}

static __global__ void add_to_itself(const float* x, float* y, std::int32_t n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[i] + x[i];
}

#ifdef __CUDACC__
void launch(cublasHandle_t handle, const float* x, float* y, int n) {
    add_to_itself<<<1, 32>>>(x, y, n);
    const std::vector<float> factor = {2};
    cublasSscal(handle, n, factor.data(), y, 1);
}
#endif

}  // namespace ops
