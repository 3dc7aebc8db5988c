// Each block writes its rank in its cluster, which is always 0 in a launch without clusters. Needs sm_90.

extern "C" __global__ void rank_reference(unsigned* y) { y[blockIdx.x] = blockIdx.x % 2; }

extern "C" __global__ void rank(unsigned* y) {
    unsigned own = blockIdx.x % 2;
#ifdef __CUDA_ARCH__
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(own));
#endif
    y[blockIdx.x] = own;
}
