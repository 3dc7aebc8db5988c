// As much of CUPTI's interface as the tracer uses. NVIDIA's headers may not be shipped, so
// tests/doubles/cuda/cupti.cpp holds each of these against them, for CUDA 12 and 13.
#pragma once

#include <stdint.h>

enum {
  KIND_COPY = 1,
  KIND_SET = 2,
  KIND_DRIVER_CALL = 4,
  KIND_RUNTIME_CALL = 5,
  KIND_KERNEL = 10,
  KIND_MARKER = 12,
  KIND_PEER_COPY = 22,
  KIND_MEMORY = 49,
  MARKER_START = 2,
  MARKER_END = 4,
  MEMORY_ALLOCATION = 1,
  MEMORY_RELEASE = 2,
  MEMORY_DEVICE = 3,
  MEMORY_ARRAY = 4,
  MEMORY_MANAGED = 5,
  FLUSH_FORCED = 1,
  DOMAIN_RUNTIME = 2,
  CALL_DEVICE_RESET = 164,
  NO_MORE_RECORDS = 12,
  INCOMPLETE_RECORD = 21,
  ALREADY_SUBSCRIBED = 39,
};

// CUPTI's records only ever grow at their ends, so their starts serve for every version.

struct kernel_record {
  uint32_t kind;
  uint16_t unused, registers;
  uint32_t unused_2[2];
  uint64_t start, end, unused_3;
  uint32_t unused_4[13], correlation;
  uint64_t unused_5;
  const char *name;
};

// Also a peer copy's, and a memset's.
struct copy_record {
  uint32_t kind, unused;
  uint64_t bytes, start, end;
};

struct memory_record {
  uint32_t kind, operation, memory_kind, unused;
  uint64_t address, bytes, time;
};

struct call_record {
  uint32_t kind, unused;
  uint64_t start, unused_2;
  uint32_t unused_3[2], correlation;
};

struct marker_record {
  uint32_t kind, flags;
  uint64_t time;
  uint32_t id, unused[5];
  const char *name;
};
