// Tells an application's ThreadSanitizer of synchronisation that it cannot see, since accy and TBB
// were built without it. It does see a kernel's memcpy, and would report that as a race.
#pragma once

extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);

namespace accy::jit_cpu {

inline void tsan_acquire(void* address) {
  if (__tsan_acquire != nullptr) __tsan_acquire(address);
}
inline void tsan_release(void* address) {
  if (__tsan_release != nullptr) __tsan_release(address);
}

}  // namespace accy::jit_cpu
