#include "support/stack.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <new>

#include "support/process.hpp"
#include "support/thread.hpp"
#include "support/thread_owned.hpp"

// Present if the application runs under AddressSanitizer.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* low, std::size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** low,
                                                   std::size_t* bytes);
[[gnu::weak]] void __asan_handle_no_return();
}

// Calls function(context) with the stack pointer at `top`. The frame pointer leads back to the
// caller's stack, so exceptions, debuggers and profilers see one stack.
extern "C" void accy_call_on_stack(void* context, void (*function)(void*), std::uintptr_t top);

asm(R"(
  .pushsection .text
  .p2align 4
  .globl accy_call_on_stack
  .hidden accy_call_on_stack
  .type accy_call_on_stack, %function
accy_call_on_stack:
  .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
)"
#else
    R"(
  stp x29, x30, [sp, #-16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], #16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  ret
)"
#endif
    R"(
  .cfi_endproc
  .size accy_call_on_stack, . - accy_call_on_stack
  .popsection
)");

namespace accy {
namespace {

class SpareStack {
 public:
  SpareStack()
      : memory_(mmap(nullptr, kOwnStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
    if (memory_ == MAP_FAILED) throw std::bad_alloc();
    mprotect(memory_, kGuardBytes, PROT_NONE);
  }
  SpareStack(const SpareStack&) = delete;
  SpareStack& operator=(const SpareStack&) = delete;
  ~SpareStack() { munmap(memory_, kOwnStackBytes); }

  StackBounds bounds() const {
    const auto start = reinterpret_cast<std::uintptr_t>(memory_);
    return {start + kGuardBytes, start + kOwnStackBytes};
  }

 private:
  static constexpr std::size_t kGuardBytes = std::size_t{256} << 10;

  void* memory_;
};

// At a throw, AddressSanitizer clears its marks from the stack that it knows of. Those left in the
// application's unwound frames would later be reported as overflows.
class SanitizedSwitch {
 public:
  explicit SanitizedSwitch(StackBounds to)
      : low_(reinterpret_cast<const void*>(to.low)), bytes_(to.high - to.low) {
    swap_stacks();
  }
  SanitizedSwitch(const SanitizedSwitch&) = delete;
  SanitizedSwitch& operator=(const SanitizedSwitch&) = delete;
  ~SanitizedSwitch() {
    swap_stacks();
    if (__asan_handle_no_return != nullptr && std::uncaught_exceptions() > 0) {
      __asan_handle_no_return();
    }
  }

 private:
  void swap_stacks() {
    if (__sanitizer_start_switch_fiber == nullptr) return;
    void* fake_frames = nullptr;
    __sanitizer_start_switch_fiber(&fake_frames, low_, bytes_);
    __sanitizer_finish_switch_fiber(fake_frames, &low_, &bytes_);
  }

  // The other stack.
  const void* low_;
  std::size_t bytes_;
};

// The thread's spare is taken out while it is in use, so a nested call gets another.
struct SpareStackUse {
  SpareStackUse() {
    if (!stack) stack = std::make_unique<SpareStack>();
    current_stack = stack->bounds();
  }
  ~SpareStackUse() {
    current_stack = before;
    ThreadOwned<SpareStack>::keep(std::move(stack));
  }

  StackBounds before = current_stack;
  std::unique_ptr<SpareStack> stack = ThreadOwned<SpareStack>::take();
};

// If the system cannot say, bounds that have no room.
StackBounds bounds_of_this_thread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {1, 1};
  void* start = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &start, &bytes);
  pthread_attr_destroy(&attributes);
  // Under `ulimit -s unlimited` the main thread claims all down to the next mapping. The heap and
  // later mappings grow into that, and other stacks with them.
  const auto high = reinterpret_cast<std::uintptr_t>(start) + bytes;
  return {high - std::min(bytes, kOwnStackBytes), high};
}

}  // namespace

void call_with_stack_room(std::size_t bytes, void (*function)(void*), void* context) {
  if (current_stack.high == 0) {
    current_stack = bounds_of_this_thread();
    // In a forked child, the main thread may be on any thread's stack.
    if (thread_id() == getpid() && fork_generation() == 0) {
      constinit static StackBounds of_main;
      of_main = current_stack;
      main_stack = &of_main;
    }
    if (current_stack.has_room(bytes)) return function(context);
  }
  const SpareStackUse use;
  const SanitizedSwitch sanitized(current_stack);
  accy_call_on_stack(context, function, current_stack.high);
}

}  // namespace accy
