// What the two halves of the driver share.
#pragma once

#include <cuda.h>

#include <fstream>
#include <sstream>

// The names that drivers 12 and 13 both export, which cuda.h 13 redirects to newer ones.
#undef cuDeviceGetUuid
#undef cuEventElapsedTime

constexpr int THREADS_PER_MULTIPROCESSOR = 2048;
// Less than a block may have, as for a kernel with many registers.
constexpr int MOST_THREADS_PER_BLOCK = 768;
constexpr int MOST_SHARED_BYTES = 100 << 10;

inline bool initialised, has_context;
// A fault ends the context: every later call reports it.
inline CUresult fault = CUDA_SUCCESS;

inline const char* setting(const char* name, const char* otherwise) { return getenv(name) ? getenv(name) : otherwise; }
inline size_t total_memory() { return atoll(setting("FAKE_CUDA_MEMORY", "1073741824")); }

inline void note(const std::string& line) {
    static std::ofstream log(setting("FAKE_CUDA_LOG", "/dev/null"), std::ios::app);
    log << line << std::endl;
}

inline CUresult scripted_failure(const std::string& function) {
    static int calls;
    std::string name;
    int code = 0, spared = 0;
    std::istringstream(setting("FAKE_CUDA_FAIL", "")) >> name >> code >> spared;
    if (name != function || calls++ < spared) return CUDA_SUCCESS;
    if (code == 0) abort();
    return CUresult(code);
}

#define REQUIRE(condition, code) \
    if (!(condition)) return code
#define SCRIPTED() \
    if (const CUresult code = scripted_failure(__func__)) return code
#define AFTER_INIT() \
    SCRIPTED();      \
    REQUIRE(initialised, CUDA_ERROR_NOT_INITIALIZED)
#define IN_CONTEXT()                                  \
    AFTER_INIT();                                     \
    REQUIRE(has_context, CUDA_ERROR_INVALID_CONTEXT); \
    REQUIRE(fault == CUDA_SUCCESS, fault)
