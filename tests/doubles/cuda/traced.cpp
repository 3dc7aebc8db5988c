// A CUDA program for `gpu_trace`, which plays the file that it is given. Times are in microseconds.
//
//   init                             starts the driver
//   kernel SYMBOL START LENGTH       a launch
//   graph, node SYMBOL START LENGTH  one call, and each kernel that it launches
//   unfinished SYMBOL                a launch that has not ended when the program does
//   incomplete                       a record that a forced flush hands over half written
//   copy START LENGTH BYTES
//   allocate TIME ADDRESS BYTES, release TIME ADDRESS
//   at TIME                          sets the host's clock
//   push NAME, pop                   an NVTX range, through NVIDIA's own header
//   child FILE                       a forked worker, which ends as Python's do, without exit handlers
//   drop COUNT, profile, kill        CUPTI loses records; a profiler takes its buffers; SIGKILL
#include <cuda.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

static void play(const std::string& file) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        const std::string word = line.substr(0, line.find(' ')), rest = line.substr(line.find(' ') + 1);
        if (word == "init") cuInit(0);
        if (word == "push") nvtxRangePushA(rest.c_str());
        if (word == "pop") nvtxRangePop();
        if (word == "kill") raise(SIGKILL);
        if (word == "child" && fork() == 0) play(rest), _exit(0);
        wait(nullptr);
        if (void* cupti = dlopen("fake-cupti", RTLD_NOW | RTLD_NOLOAD)) {
            reinterpret_cast<void (*)(const char*)>(dlsym(cupti, "fake_cupti_play"))(line.c_str());
        }
    }
}

int main(int, char** words) { play(words[1]); }
