// How a CUDA kernel reports invalid data to the host. jit/cuda/refusals.hpp reads the reports.
//
// Invariant: a record is written only by the thread that claimed it, and is complete before it says
//   so. The host alone frees it.
// Limits:    one record for each owner, so of several bad values any one is reported. With no
//   record left, the last one stands for everybody.
#pragma once

struct RefusalLog {
  static constexpr int kCount = 64;
  static constexpr u64 kEverybody = ~u64(0);

  struct Record {
    u64 complete;
    u64 op;
    Index values[4];
    char pattern[208];
  };

  u64 owners[kCount];
  Record records[kCount];

  // Null if the owner has one already. Reading first keeps a crowd from queueing at the atomic.
  ACCY_FN Record* claim(u64 owner) {
#pragma unroll 1
    for (int i = 0; i < kCount; ++i) {
      u64 holder = static_cast<volatile u64&>(owners[i]);
      if (holder == 0) holder = atomicCAS(&owners[i], 0, i + 1 < kCount ? owner : kEverybody);
      if (holder == 0) return &records[i];
      if (holder == owner) break;
    }
    return nullptr;
  }
};

struct Host {
  RefusalLog* log;
  u64 owner;
  u64 op;

  // For invalid data: the stream's next wait throws. Any thread may refuse, and the kernel goes on.
  // `pattern` is a literal with a {} for each value.
  template <int Size, class... Values>
  ACCY_FN void refuse(const char (&pattern)[Size], Values... values) const {
    static_assert(sizeof...(Values) <= 4 && Size <= sizeof(RefusalLog::Record::pattern));
    volatile RefusalLog::Record* const record = log->claim(owner);
    if (record == nullptr) return;
    record->op = op;
    volatile Index* next = record->values;
    ((*next++ = values), ...);
#pragma unroll 1
    for (int i = 0; i < Size; ++i) record->pattern[i] = pattern[i];
    __threadfence_system();
    record->complete = 1;
  }
};
