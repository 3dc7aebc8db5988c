// The half of the driver that says what the GPU is.
#include <dlfcn.h>
#include <unistd.h>

#include <map>

#include "state.h"

extern "C" {

CUresult cuInit(unsigned) {
    SCRIPTED();
    if (const char* path = getenv("CUDA_INJECTION64_PATH"); path && !initialised) {
        reinterpret_cast<int (*)()>(dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
    }
    initialised = true;
    return CUDA_SUCCESS;
}

// NVRTC asks for this, and crashes beside a driver that lacks it.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDriverGetVersion(int* version) {
    *version = atoi(setting("FAKE_CUDA_VERSION", "13000"));
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult code, const char** name) {
#define NAMED(error) {error, #error}
    static const std::map<int, const char*> NAMES = {
        NAMED(CUDA_ERROR_INVALID_VALUE),      NAMED(CUDA_ERROR_OUT_OF_MEMORY),     NAMED(CUDA_ERROR_NO_DEVICE),
        NAMED(CUDA_ERROR_INVALID_CONTEXT),    NAMED(CUDA_ERROR_INVALID_HANDLE),    NAMED(CUDA_ERROR_NOT_FOUND),
        NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),    NAMED(CUDA_ERROR_LAUNCH_FAILED),     NAMED(CUDA_ERROR_NOT_READY),
        NAMED(CUDA_ERROR_MISALIGNED_ADDRESS), NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU),
    };
    *name = NAMES.count(code) ? NAMES.at(code) : nullptr;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char** text) {
    const CUresult known = cuGetErrorName(code, text);
    if (*text) *text = "the double refused";
    return known;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    AFTER_INIT();
    *device = 0;
    return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
    AFTER_INIT();
    snprintf(name, size, "CPU TEST DOUBLE");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice) {
    AFTER_INIT();
    const bool is_other = *setting("CUDA_VISIBLE_DEVICES", "0") == '1';
    for (int i = 0; i < 16; i++) uuid->bytes[i] = is_other ? 0xff : i;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
    AFTER_INIT();
    *bytes = total_memory();
    return CUDA_SUCCESS;
}

// Its peaks are 64 GB/s and 256 GFLOP/s.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    AFTER_INIT();
    static const std::map<int, int> VALUES = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000000},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, THREADS_PER_MULTIPROCESSOR},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 4096},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1000000},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 256},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MOST_SHARED_BYTES},
    };
    REQUIRE(VALUES.count(attribute), CUDA_ERROR_INVALID_VALUE);
    *value = VALUES.at(attribute);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
    AFTER_INIT();
    note("context " + std::to_string(getpid()) + (getenv("GITHUB_TOKEN") ? " with a token" : ""));
    setenv("FAKE_CUDA_HAS_CONTEXT", "1", 1);  // For the NVML double.
    *context = reinterpret_cast<CUcontext>(&has_context);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    AFTER_INIT();
    has_context = context != nullptr;
    return CUDA_SUCCESS;
}

}  // extern "C"
