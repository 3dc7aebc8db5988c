// What a kernel built for the CPU shares with the double that runs it.
#pragma once

// Room for one parameter.
struct alignas(128) Word {
    char bytes[256];
};

struct Index3 {
    unsigned x, y, z;
};

extern "C" {
extern Index3 threadIdx, blockIdx, blockDim, gridDim;
// Time that the running kernel has asked to sleep for.
extern unsigned long long slept_nanoseconds;

void wait_for_block();
// Gives the bits that lane `from` of this warp passed.
unsigned exchange_in_warp(unsigned bits, unsigned from);
}

// Exported by each built kernel as `entry`.
struct Entry {
    int parameter_count;
    const unsigned long* parameter_sizes;
    // One thread. Each parameter starts a word.
    void (*run)(const Word* words);
};

enum class Fault { None, IllegalAddress, MisalignedAddress, Deadlock };

Fault execute(const Entry& entry, Index3 grid, Index3 block, const Word* words);
