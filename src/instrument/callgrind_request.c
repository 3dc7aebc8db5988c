// Lets a Python worker make Valgrind's client requests. Outside Valgrind, these instructions do nothing.

#include <stdint.h>

void bench_gate_request(uintptr_t request) {
  volatile uintptr_t words[6] = {request};
#if defined(__x86_64__)
  uintptr_t answer = 0;
  __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                   : "+d"(answer)
                   : "a"(words)
                   : "cc", "memory");
#elif defined(__aarch64__)
  __asm__ volatile("mov x4, %0; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61; orr x10, x10, x10"
                   :
                   : "r"(words)
                   : "x3", "x4", "cc", "memory");
#endif
}
