// Each block copies one 8 × 16 tile of a matrix of floats, through the tensor memory accelerator. Needs sm_90.

struct alignas(64) TensorMap {
    unsigned long long opaque[16];
};

constexpr int ROWS = 8, COLUMNS = 16;

extern "C" __global__ void copy_tiles(const __grid_constant__ TensorMap map, float* y) {
    alignas(128) __shared__ float tile[ROWS * COLUMNS];
    const int column = blockIdx.x * COLUMNS, row = blockIdx.y * ROWS;
#ifdef __CUDA_ARCH__
    __shared__ unsigned long long arrival;
    const unsigned barrier = __cvta_generic_to_shared(&arrival), target = __cvta_generic_to_shared(tile);
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(int(sizeof tile)) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(target), "l"(&map), "r"(column), "r"(row), "r"(barrier) : "memory");
    asm volatile("{ .reg .pred done; waiting: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra waiting; }"
                 ::"r"(barrier) : "memory");
#else
    // The test double's descriptor: the address, a row's bytes, and the box's columns and rows.
    for (unsigned at = 0; at < map.opaque[2] * map.opaque[3]; at++) {
        tile[at] = ((const float*)(map.opaque[0] + (row + at / map.opaque[2]) * map.opaque[1]))[column + at % map.opaque[2]];
    }
#endif
    for (int at = 0; at < ROWS * COLUMNS; at++) y[(row + at / COLUMNS) * gridDim.x * COLUMNS + column + at % COLUMNS] = tile[at];
}

// The matrix holds 0, 1, 2 and so on.
extern "C" __global__ void copy_tiles_reference(const __grid_constant__ TensorMap, float* y) {
    for (unsigned at = 0; at < gridDim.x * gridDim.y * ROWS * COLUMNS; at++) y[at] = at;
}
