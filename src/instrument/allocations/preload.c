// Stands before glibc's allocator, and keeps a process's account in a mapped file, which outlasts any kind of end.
// mod.rs reads the account, and stacks.rs the stacks.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SITES (1 << 14)
#define LOGGED (1 << 22)
#define DEEPEST 96
// Marks a block's trailer, which a block that bypassed us lacks.
#define MARK UINT64_C(0xb6a7e5c3d1f20489)

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static struct account {
  _Atomic uint64_t count, bytes, peak;
  uint64_t has_other_allocator;
  char program[4064];
  // Told apart by the caller, the depth of the stack and the size's magnitude, which costs no unwinding.
  struct {
    _Atomic uint64_t count, bytes, latest;
  } sites[SITES];
  // A ring of the latest allocations.
  struct {
    uint64_t live_before, size;
  } log[LOGGED];
} *account;

// A Python worker sets the first around its timed calls, and any Python that can print its stack sets the second.
volatile int bench_gate_is_counting = 1, bench_gate_stack_signal;
int bench_gate_stack_file = -1;

static const char *folder;
static int has_begun, is_logging, weighs_bytes;
static _Atomic uint64_t live, unsampled, next_sample;
static unsigned long long sampled_from, sampled_to, stride;
static size_t (*libc_usable_size)(void *);
static __thread __attribute__((tls_model("initial-exec"))) int is_inside;
static pthread_t main_thread;
static uintptr_t main_top;
static int (*program_main)(int, char **, char **);

static void open_account(void) {
  char path[PATH_MAX];
  int file = -1, saved = errno;
  account = NULL;
  // A process keeps its id when it starts another program.
  for (int nth = 0; file < 0 && nth < 100; nth++) {
    snprintf(path, sizeof path, "%s/%d-%d.account", folder, getpid(), nth);
    file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  }
  if (file >= 0 && ftruncate(file, sizeof *account) == 0) {
    struct account *mapped = mmap(NULL, sizeof *account, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED && readlink("/proc/self/exe", mapped->program, sizeof mapped->program - 1) > 0) account = mapped;
  }
  if (file >= 0) close(file);
  errno = saved;
}

// Other libraries allocate before our constructor runs.
static void begin(void) {
  has_begun = is_inside = 1;
  main_thread = pthread_self();
  libc_usable_size = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "malloc_usable_size");
  const char *mode = getenv("BENCH_GATE_ALLOCATIONS_OF"), *named = getenv("BENCH_GATE_ALLOCATIONS");
  if (mode && named) {
    folder = strdup(named);
    is_logging = strcmp(mode, "command") != 0;
    bench_gate_is_counting = strcmp(mode, "timed-calls") != 0;
    open_account();
  }
  is_inside = 0;
}

static uint64_t *trailer(void *block) { return (uint64_t *)((char *)block + libc_usable_size(block)) - 1; }

// What the program asked for. glibc's own size depends on the state of the heap.
static uint64_t size_of(void *block) {
  uint64_t size = block && libc_usable_size ? *trailer(block) ^ MARK : UINT64_MAX;
  return size != UINT64_MAX && size < libc_usable_size(block) ? size : UINT64_MAX;
}

static void forget(void *block) {
  uint64_t size = size_of(block);
  if (size == UINT64_MAX) return;
  live -= size;
  *trailer(block) = 0;
}

struct frame {
  uintptr_t address;
  const char *file;
};

static int locate(struct dl_phdr_info *object, size_t length, void *wanted) {
  struct frame *frame = wanted;
  for (int at = 0; length && at < object->dlpi_phnum; at++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[at];
    if (segment->p_type == PT_LOAD && frame->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
      *frame = (struct frame){frame->address - object->dlpi_addr, *object->dlpi_name ? object->dlpi_name : account->program};
      return 1;
    }
  }
  return 0;
}

// A sample stands for all since the one before. The gaps are random, so as not to fall in step with a loop.
static void sample(uint64_t weight) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static unsigned seed;
  static char text[1 << 15];
  if ((unsampled += weight) < next_sample) return;
  void *callers[DEEPEST];
  int saved = errno, depth = (is_inside = 1, backtrace(callers, DEEPEST));
  pthread_mutex_lock(&lock);
  next_sample = stride > 1 ? stride / 2 + (uint64_t)rand_r(&seed) % stride : 0;
  size_t length = snprintf(text, sizeof text, "=%ju\n", (uintmax_t)atomic_exchange(&unsampled, 0));
  for (int at = 0; at < depth && length < sizeof text - 2 * PATH_MAX; at++) {
    struct frame frame = {(uintptr_t)callers[at] - 1, NULL};
    if (dl_iterate_phdr(locate, &frame)) length += snprintf(text + length, sizeof text - length, "@%jx %s\n", (uintmax_t)frame.address, frame.file);
  }
  if (write(bench_gate_stack_file, text, length) > 0 && bench_gate_stack_signal) raise(bench_gate_stack_signal);
  pthread_mutex_unlock(&lock);
  is_inside = 0, errno = saved;
}

static void *note(void *block, size_t size, void *caller) {
  if (!has_begun) begin();
  if (!block || is_inside) return block;
  *trailer(block) = size ^ MARK;
  uint64_t before = atomic_fetch_add(&live, size);
  if (!account || !bench_gate_is_counting) return block;
  uint64_t nth = account->count++, peak = account->peak;
  account->bytes += size;
  while (before + size > peak && !atomic_compare_exchange_weak(&account->peak, &peak, before + size)) continue;
  // No benchmark runs before `main`.
  if (is_logging && main_top) {
    // A thread's descriptor is at the top of its stack.
    uintptr_t top = pthread_equal(pthread_self(), main_thread) ? main_top : (uintptr_t)pthread_self();
    uint64_t key = (top - (uintptr_t)__builtin_frame_address(0)) << 12 | ((uintptr_t)caller & 0xfff);
    key = key << 6 | __builtin_clzll(size | 1);
    int site = (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % SITES;
    account->sites[site].count++;
    account->sites[site].bytes += size;
    account->sites[site].latest = nth;
    account->log[nth % LOGGED].live_before = before;
    account->log[nth % LOGGED].size = size;
  }
  if (stride && nth >= sampled_from && nth < sampled_to) sample(weighs_bytes ? size : 1);
  return block;
}

static size_t padded(size_t size) { return size + sizeof(uint64_t) < size ? SIZE_MAX : size + sizeof(uint64_t); }

#define NOTED(block, size) note(block, size, __builtin_return_address(0))

void *malloc(size_t size) { return NOTED(__libc_malloc(padded(size)), size); }
void *memalign(size_t alignment, size_t size) { return NOTED(__libc_memalign(alignment, padded(size)), size); }
void *aligned_alloc(size_t alignment, size_t size) { return NOTED(__libc_memalign(alignment, padded(size)), size); }
void *valloc(size_t size) { return NOTED(__libc_memalign(getpagesize(), padded(size)), size); }

void *calloc(size_t count, size_t each) {
  size_t size;
  if (__builtin_mul_overflow(count, each, &size)) size = SIZE_MAX;
  return NOTED(__libc_calloc(1, padded(size)), size);
}

int posix_memalign(void **place, size_t alignment, size_t size) {
  if (alignment < sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
  void *block = NOTED(__libc_memalign(alignment, padded(size)), size);
  if (block) *place = block;
  return block ? 0 : ENOMEM;
}

void free(void *block) {
  forget(block);
  __libc_free(block);
}

void *realloc(void *block, size_t size) {
  forget(block);
  if (block && !size) return __libc_realloc(block, 0);
  return NOTED(__libc_realloc(block, padded(size)), size);
}

size_t malloc_usable_size(void *block) {
  if (!has_begun) begin();
  uint64_t size = size_of(block);
  return size == UINT64_MAX ? libc_usable_size(block) : size;
}

// The stack starts at a random address, so the depth below a function that aligns it would differ from run to run.
static int aligned_main(int count, char **arguments, char **variables) {
  _Alignas(512) volatile int status;
  main_top = (uintptr_t)&status;
  status = program_main(count, arguments, variables);
  return status;
}

int __libc_start_main(int (*own)(int, char **, char **), int count, char **arguments, void *first, void *last, void *loader, void *end) {
  __typeof__(__libc_start_main) *next = dlsym(RTLD_NEXT, "__libc_start_main");
  program_main = own;
  return next(aligned_main, count, arguments, first, last, loader, end);
}

// A static program never loads us, so whoever starts one must tell.
int execve(const char *program, char *const arguments[], char *const variables[]) {
  char path[PATH_MAX], here[PATH_MAX] = "";
  int file = folder && snprintf(path, sizeof path, "%s/started", folder) ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
  if (file >= 0) {
    static char line[2 * PATH_MAX];
    int length = snprintf(line, sizeof line, "%s/%.*s\n", *program != '/' && getcwd(here, sizeof here) ? here : "", PATH_MAX - 2, program);
    if (write(file, line, length) < 0) errno = 0;
    close(file);
  }
  return syscall(SYS_execve, program, arguments, variables);
}

int execv(const char *program, char *const arguments[]) { return execve(program, arguments, environ); }

__attribute__((constructor)) static void start(void) {
  if (!has_begun) begin();
  if (!account) return;
  is_inside = 1;
  pthread_atfork(NULL, NULL, open_account);
  Dl_info first, own;
  int is_first = dladdr(dlsym(RTLD_DEFAULT, "malloc"), &first) && dladdr(&has_begun, &own) && first.dli_fbase == own.dli_fbase;
  const char *signs[] = {"mallctl", "tc_malloc", "mi_malloc"};
  for (int at = 0; at < 3; at++) account->has_other_allocator |= !is_first || dlsym(RTLD_DEFAULT, signs[at]);
  dlerror();
  const char *wanted = getenv("BENCH_GATE_ALLOCATION_STACKS");
  if (wanted) {
    char path[PATH_MAX];
    void *caller;
    snprintf(path, sizeof path, "%s/%d.stacks", folder, getpid());
    bench_gate_stack_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    // The first call loads the unwinder.
    backtrace(&caller, 1);
    sscanf(wanted, "%llu %llu %llu %d", &sampled_from, &sampled_to, &stride, &weighs_bytes);
  }
  is_inside = 0;
}
