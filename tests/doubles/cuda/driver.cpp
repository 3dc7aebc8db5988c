// A libcuda for tests, built against NVIDIA's cuda.h. Kernels really run, on the CPU, but times are
// scripted. Work waits in a queue until something must wait for it, as on a GPU.
//
//   FAKE_CUDA_TIMES        microseconds of each timed launch in turn, repeating (default 1000),
//                          to which the kernel's own __nanosleep adds
//   FAKE_CUDA_SLOWNESS     multiplies those times (default 1)
//   FAKE_CUDA_NOISE        their scatter from launch to launch, as a fraction, and half that from process to process
//   FAKE_CUDA_FAIL         "FUNCTION CODE [CALLS]": fails with CODE, after CALLS calls that work;
//                          code 0 crashes instead
//   FAKE_CUDA_MEMORY       bytes on the GPU (default 1 GiB)
//   FAKE_CUDA_VERSION      as cuDriverGetVersion gives it (default 13000)
//   FAKE_CUDA_SYNCHRONOUS  launches wait for their kernel, as under a profiler
//   CUDA_VISIBLE_DEVICES   starting with 1, gives the UUID of the NVML double's other GPU
//   FAKE_CUDA_LOG          a file that gets a line for each piece of work as it starts
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "executor.h"
#include "image.h"
#include "state.h"

struct CUmod_st {
    std::string prefix;
};

struct CUfunc_st {
    const Entry* entry;
    std::string name;
    unsigned dynamic_shared_limit = 48 << 10;
    bool loaded = false;
};

struct CUevent_st {
    bool keeps_time;
    bool happened = false;
    double microseconds = 0;
};

namespace {

constexpr double EMPTY_LAUNCH_MICROSECONDS = 2, HOST_DELAY_MICROSECONDS = 7;
constexpr size_t ALIGNMENT = 16;

std::vector<std::function<void()>> queue;
std::map<CUdeviceptr, size_t> allocations;
size_t allocated;
unsigned* mapped;
// A queued kernel was given the mapped flag.
bool holder_is_queued;
bool window_is_open;
double now_microseconds;
// Of work on other streams, which only a wait for the whole context sees.
double aside_microseconds;

double next_scripted_time() {
    static std::istringstream script(setting("FAKE_CUDA_TIMES", "1000"));
    double microseconds;
    while (!(script >> microseconds)) script.clear(), script.seekg(0);
    return microseconds;
}

double luck() {
    static std::mt19937 random{std::random_device()()};
    static std::normal_distribution<double> normal;
    static const double noise = atof(setting("FAKE_CUDA_NOISE", "0"));
    static const double usual = atof(setting("FAKE_CUDA_SLOWNESS", "1")) * (1 + noise / 2 * normal(random));
    return usual * (1 + noise * normal(random));
}

CUresult drain() {
    for (const auto& work : queue) {
        if (fault == CUDA_SUCCESS) work();
    }
    queue.clear();
    unsetenv("FAKE_CUDA_HAS_WORK");
    holder_is_queued = false;
    return fault;
}

CUresult enqueue(std::function<void()> work) {
    queue.push_back(std::move(work));
    setenv("FAKE_CUDA_HAS_WORK", "1", 0);  // For the NVML double.
    return CUDA_SUCCESS;
}

bool is_allocated(CUdeviceptr address, size_t size) {
    auto after = allocations.upper_bound(address);
    return after != allocations.begin() && address + size <= std::prev(after)->first + std::prev(after)->second;
}

void trace(const std::string& name, double took) {
    if (void* cupti = getenv("CUDA_INJECTION64_PATH") ? dlopen("fake-cupti", RTLD_NOW | RTLD_NOLOAD) : nullptr) {
        const std::string line = "kernel " + name + " " + std::to_string(now_microseconds) + " " + std::to_string(took);
        reinterpret_cast<void (*)(const char*)>(dlsym(cupti, "fake_cupti_play"))(line.c_str());
    }
}

void run(CUfunction function, Index3 grid, Index3 block, const std::vector<Word>& words, bool held) {
    note("launch " + function->name);
    const CUresult CODES[] = {CUDA_SUCCESS, CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_MISALIGNED_ADDRESS,
                              CUDA_ERROR_LAUNCH_FAILED};
    fault = CODES[int(execute(*function->entry, grid, block, words.data()))];
    const double took = words.empty() ? EMPTY_LAUNCH_MICROSECONDS : window_is_open ? (next_scripted_time() + slept_nanoseconds / 1e3) * luck() : 0;
    trace(function->name, took);
    if (!window_is_open) return;
    now_microseconds += took;
    if (!held) now_microseconds += HOST_DELAY_MICROSECONDS;
}

// What an op's hold.ptx does, since PTX cannot be run here.
constexpr unsigned long HOLD_SIZES[] = {8, 8};
const Entry HOLD_STREAM = {2, HOLD_SIZES, [](const Word*) { mapped[1] |= !mapped[0]; }};

}  // namespace

extern "C" {

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    IN_CONTEXT();
    *total = total_memory();
    *free = *total - allocated;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
    IN_CONTEXT();
    REQUIRE(size > 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(size <= total_memory() - allocated, CUDA_ERROR_OUT_OF_MEMORY);
    const size_t page = getpagesize(), padded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    const size_t usable = (padded + page - 1) / page * page;
    char* start = static_cast<char*>(mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start, usable, PROT_READ | PROT_WRITE);
    memset(start, 0xff, usable);
    *address = CUdeviceptr(start + usable - padded);
    allocations[*address] = size;
    allocated += size;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    IN_CONTEXT();
    REQUIRE(allocations.count(address), CUDA_ERROR_INVALID_VALUE);
    allocated -= allocations.extract(address).mapped();
    return drain();
}

CUresult cuMemHostAlloc(void** host, size_t size, unsigned flags) {
    IN_CONTEXT();
    *host = memset(malloc(size), 0xff, size);
    if (flags & CU_MEMHOSTALLOC_DEVICEMAP) mapped = static_cast<unsigned*>(*host);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned flags) {
    IN_CONTEXT();
    REQUIRE(host == mapped && flags == 0, CUDA_ERROR_INVALID_VALUE);
    *address = CUdeviceptr(host);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
    IN_CONTEXT();
    REQUIRE(is_allocated(to, size), CUDA_ERROR_INVALID_VALUE);
    enqueue([=] { memcpy(reinterpret_cast<void*>(to), from, size); });
    return drain();
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
    IN_CONTEXT();
    REQUIRE(is_allocated(from, size), CUDA_ERROR_INVALID_VALUE);
    enqueue([=] { memcpy(to, reinterpret_cast<void*>(from), size); });
    return drain();
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream) {
    IN_CONTEXT();
    const bool apart = to >= from + size || from >= to + size;
    REQUIRE(apart && is_allocated(to, size) && is_allocated(from, size), CUDA_ERROR_INVALID_VALUE);
    return enqueue([=] {
        note("copy " + std::to_string(size));
        memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), size);
    });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream) {
    IN_CONTEXT();
    REQUIRE(is_allocated(to, size), CUDA_ERROR_INVALID_VALUE);
    return enqueue([=] {
        note("set " + std::to_string(size));
        memset(reinterpret_cast<void*>(to), byte, size);
    });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    IN_CONTEXT();
    *module = new CUmod_st{build_prefix(static_cast<const char*>(image))};
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    IN_CONTEXT();
    if (!strcmp(name, "hold_stream")) return *function = new CUfunc_st{&HOLD_STREAM, name}, CUDA_SUCCESS;
    void* build = dlopen((module->prefix + name + ".so").c_str(), RTLD_NOW);
    if (!build) fprintf(stderr, "%s\n", dlerror());
    REQUIRE(build, CUDA_ERROR_NOT_FOUND);
    *function = new CUfunc_st{static_cast<const Entry*>(dlsym(build, "entry")), name};
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
    IN_CONTEXT();
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? MOST_THREADS_PER_BLOCK : 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    IN_CONTEXT();
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(value <= MOST_SHARED_BYTES, CUDA_ERROR_INVALID_VALUE);
    function->dynamic_shared_limit = value;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream, void** parameters, void**) {
    IN_CONTEXT();
    REQUIRE(shared <= function->dynamic_shared_limit, CUDA_ERROR_INVALID_VALUE);
    // Lazy loading: a first launch waits for all that went before.
    if (!function->loaded) drain();
    function->loaded = true;
    std::vector<Word> words(function->entry->parameter_count);
    for (size_t i = 0; i < words.size(); i++) memcpy(&words[i], parameters[i], function->entry->parameter_sizes[i]);
    const bool held = holder_is_queued && *mapped == 0;
    enqueue([=] { run(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, words, held); });
    holder_is_queued |= mapped && !words.empty() && memcmp(&words[0], &mapped, sizeof mapped) == 0;
    const bool waits = getenv("FAKE_CUDA_SYNCHRONOUS") || getenv("CUDA_LAUNCH_BLOCKING");
    return waits ? drain() : CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* it, CUfunction function, void** parameters, void** extra) {
    REQUIRE(it->numAttrs == 1 && it->attrs->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CUDA_ERROR_INVALID_VALUE);
    const auto& [x, y, z] = it->attrs->value.clusterDim;
    note("cluster " + std::to_string(x) + " " + std::to_string(y) + " " + std::to_string(z));
    return cuLaunchKernel(function, it->gridDimX, it->gridDimY, it->gridDimZ, it->blockDimX, it->blockDimY, it->blockDimZ,
                          it->sharedMemBytes, it->hStream, parameters, extra);
}

// It has room for 32 blocks, whatever their registers.
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads, size_t) {
    IN_CONTEXT();
    *blocks = std::min(32, THREADS_PER_MULTIPROCESSOR / threads);
    return CUDA_SUCCESS;
}

// Of two dimensions. Its descriptor is the address, a row's bytes, and the box's columns and rows.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType, cuuint32_t rank, void* address, const cuuint64_t* sizes,
                                const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
    IN_CONTEXT();
    REQUIRE(size_t(map) % 64 == 0 && rank == 2 && steps[0] == 1 && strides[0] % 16 == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(is_allocated(CUdeviceptr(address), strides[0] * sizes[1]), CUDA_ERROR_INVALID_VALUE);
    *map = {{cuuint64_t(address), strides[0], box[0], box[1]}};
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream) {
    IN_CONTEXT();
    return drain();
}

CUresult cuCtxSynchronize() {
    const CUresult outcome = cuStreamSynchronize(nullptr);
    now_microseconds += std::exchange(aside_microseconds, 0);
    return outcome;
}

CUresult cuCtxWaitEvent(CUcontext, CUevent) { return CUDA_SUCCESS; }

CUresult cuCtxRecordEvent(CUcontext, CUevent event) {
    event->microseconds = std::exchange(aside_microseconds, 0);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream, CUevent event, unsigned) {
    return enqueue([took = event->microseconds] { now_microseconds += took; });
}

void fake_cuda_launch_aside(double microseconds) { aside_microseconds += microseconds; }

// What an op's library would queue.
CUresult fake_cuda_launch(const char* name, double microseconds) {
    IN_CONTEXT();
    const bool held = holder_is_queued && *mapped == 0;
    return enqueue([=, name = std::string(name)] {
        note("launch " + name);
        trace(name, microseconds);
        now_microseconds += microseconds + (held ? 0 : HOST_DELAY_MICROSECONDS);
    });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    IN_CONTEXT();
    *event = new CUevent_st{!(flags & CU_EVENT_DISABLE_TIMING)};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
    IN_CONTEXT();
    event->happened = false;
    return enqueue([=] {
        note("event");
        window_is_open = !window_is_open;
        event->happened = true;
        event->microseconds = now_microseconds;
    });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
    IN_CONTEXT();
    REQUIRE(start->keeps_time && stop->keeps_time, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(start->happened && stop->happened, CUDA_ERROR_NOT_READY);
    *milliseconds = (stop->microseconds - start->microseconds) / 1e3;
    return CUDA_SUCCESS;
}

}  // extern "C"
