// Stands in front of the real NVRTC, which it links to and which serves every call. Whatever compiles
// is also built for the CPU, for the driver's double to run in place of the cubin or the PTX.
//
//   FAKE_CUDA_KEEP  a folder for the latest output, as kernel.cubin and kernel.ptx
#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <fstream>
#include <vector>

#include "host_build.h"
#include "image.h"

#define REAL(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))

namespace {

// Of the one program that is being compiled.
std::string source;
std::vector<std::string> entries;

template <class Size, class Get> std::string output(nvrtcProgram program, Size get_size, Get get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    get(program, bytes.data());
    return bytes;
}

}  // namespace

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* text, const char* name, int header_count,
                               const char* const* headers, const char* const* header_names) {
    source = text;
    entries.clear();
    return REAL(nvrtcCreateProgram)(program, text, name, header_count, headers, header_names);
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* const expression) {
    entries.push_back(expression);
    return REAL(nvrtcAddNameExpression)(program, expression);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
    const nvrtcResult result = REAL(nvrtcCompileProgram)(program, count, options);
    if (result != NVRTC_SUCCESS) return result;
    std::string flags;
    for (int i = 0; i < count; i++) {
        if (!strncmp(options[i], "-D", 2) || !strncmp(options[i], "-I", 2)) flags += quoted(options[i]);
    }
    const std::string cubin = output(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
    const std::string ptx = output(program, nvrtcGetPTXSize, nvrtcGetPTX);
    for (const std::string& entry : entries) {
        const char* symbol = nullptr;
        nvrtcGetLoweredName(program, entry.c_str(), &symbol);
        const std::string path = build_prefix(cubin.data()) + symbol + ".so";
        if (!build(source, entry, flags, path)) abort();
        if (link(path.c_str(), (build_prefix(ptx.data()) + symbol + ".so").c_str()) != 0 && errno != EEXIST) abort();
    }
    if (const char* folder = getenv("FAKE_CUDA_KEEP")) {
        std::ofstream(folder + std::string("/kernel.cubin")) << cubin;
        std::ofstream(folder + std::string("/kernel.ptx")) << ptx.c_str();
    }
    return result;
}
