// The stopwatch's own kernels.

// Keeps the stream waiting until the host sets flags[0], or gives up and sets flags[1].
extern "C" __global__ void hold(volatile unsigned* flags, long long patience_cycles) {
    const long long began = clock64();
    while (flags[0] == 0) {
        if (clock64() - began > patience_cycles) {
            flags[1] = 1;
            return;
        }
    }
}

extern "C" __global__ void nothing() {}
