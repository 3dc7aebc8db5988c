// Runs a grid on the CPU, a fiber to a thread. Each warp runs as far as it can before the next one
// starts, so a missing __syncthreads gives wrong answers here too.
#include "executor.h"

#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>

Index3 threadIdx, blockIdx, blockDim, gridDim;
unsigned long long slept_nanoseconds;

namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 64 << 10;

enum class State { Ready, AtBlockBarrier, AtWarpBarrier, Done };

struct Fiber {
    jmp_buf resume;
    bool started;
    State state;
    unsigned offered;
};

Fiber fibers[MOST_THREADS];
unsigned current;
jmp_buf scheduler;
sigjmp_buf on_fault;
const Entry* running;
const Word* arguments;

// swapcontext makes a system call each time, so it only starts a fiber.
void suspend(State state) {
    fibers[current].state = state;
    if (!_setjmp(fibers[current].resume)) _longjmp(scheduler, 1);
}

void fiber_main() {
    for (;;) {
        running->run(arguments);
        suspend(State::Done);
    }
}

void resume(unsigned thread) {
    current = thread;
    threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
    if (_setjmp(scheduler)) return;
    if (fibers[current].started) _longjmp(fibers[current].resume, 1);
    fibers[current].started = true;
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = malloc(STACK_BYTES);
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

// Readies threads [first, end) if all that have not finished wait at `barrier`, and there are some.
bool release(unsigned first, unsigned end, State barrier) {
    const auto waits = [barrier](const Fiber& fiber) { return fiber.state == barrier; };
    const auto arrived = [&](const Fiber& fiber) { return waits(fiber) || fiber.state == State::Done; };
    if (!std::all_of(fibers + first, fibers + end, arrived)) return false;
    const bool any = std::any_of(fibers + first, fibers + end, waits);
    for (unsigned thread = first; thread < end; thread++) {
        if (waits(fibers[thread])) fibers[thread].state = State::Ready;
    }
    return any;
}

bool run_block(unsigned threads) {
    for (unsigned thread = 0; thread < threads; thread++) fibers[thread].state = State::Ready;
    do {
        for (unsigned first = 0; first < threads; first += WARP) {
            const unsigned end = std::min(first + WARP, threads);
            do {
                for (unsigned thread = first; thread < end; thread++) {
                    if (fibers[thread].state == State::Ready) resume(thread);
                }
            } while (release(first, end, State::AtWarpBarrier));
        }
    } while (release(0, threads, State::AtBlockBarrier));
    return std::all_of(fibers, fibers + threads, [](const Fiber& fiber) { return fiber.state == State::Done; });
}

Fault run_grid() {
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++) {
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++) {
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) {
                if (!run_block(blockDim.x * blockDim.y * blockDim.z)) return Fault::Deadlock;
            }
        }
    }
    return Fault::None;
}

}  // namespace

void wait_for_block() { suspend(State::AtBlockBarrier); }

unsigned exchange_in_warp(unsigned bits, unsigned from) {
    fibers[current].offered = bits;
    suspend(State::AtWarpBarrier);
    const unsigned received = fibers[current / WARP * WARP + from].offered;
    suspend(State::AtWarpBarrier);
    return received;
}

// A buffer ends at an unmapped page, and kernels are built to trap on a misaligned access.
Fault execute(const Entry& entry, Index3 grid, Index3 block, const Word* words) {
    running = &entry;
    arguments = words;
    gridDim = grid;
    blockDim = block;
    slept_nanoseconds = 0;
    static const int SIGNALS[] = {SIGSEGV, SIGILL, SIGTRAP};
    static struct sigaction before[3];
    struct sigaction escape = {};
    escape.sa_handler = [](int signal) { siglongjmp(on_fault, signal); };
    for (int i = 0; i < 3; i++) sigaction(SIGNALS[i], &escape, &before[i]);
    Fault fault;
    switch (sigsetjmp(on_fault, 1)) {
        case 0: fault = run_grid(); break;
        case SIGSEGV: fault = Fault::IllegalAddress; break;
        default: fault = Fault::MisalignedAddress;
    }
    for (int i = 0; i < 3; i++) sigaction(SIGNALS[i], &before[i], nullptr);
    return fault;
}
