// Room on the stack. accy may be called from a thread or a coroutine that has only a few pages, so
// code that needs more moves to a spare stack, which each thread maps at its first need and keeps.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

namespace accy {

// Of a spare stack, and of each thread that accy starts.
inline constexpr std::size_t kOwnStackBytes = std::size_t{8} << 20;
// Several times what planning a call, or any kernel, uses.
inline constexpr std::size_t kCallStackBytes = std::size_t{1} << 20;
inline constexpr std::size_t kCompilerStackBytes = kOwnStackBytes / 2;

struct StackBounds {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;

  [[gnu::always_inline]] bool has_room(std::size_t bytes) const {
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    return low + bytes < here && here < high;
  }
};

// Empty until this thread's first call of call_with_stack_room.
constinit inline thread_local StackBounds current_stack;

// The main thread's, once it has made that call. No other thread can ever be there, and this spares
// its warm calls the look-up of a thread-local variable.
constinit inline std::atomic<const StackBounds*> main_stack = nullptr;

// Throws bad_alloc if it needs a spare stack and cannot have one. Exceptions pass through.
void call_with_stack_room(std::size_t bytes, void (*function)(void*), void* context);

// Runs `action` where at least that many bytes of stack are left, and gives its result.
template <class Action>
[[gnu::always_inline]] inline auto with_stack_room(std::size_t bytes, Action action) {
  using Result = decltype(action());
  if constexpr (std::is_void_v<Result>) {
    const StackBounds* const main = main_stack.load(std::memory_order_acquire);
    if ((main != nullptr && main->has_room(bytes)) || current_stack.has_room(bytes)) [[likely]] {
      return action();
    }
    Action moved = std::move(action);  // so that the usual path keeps it in registers
    call_with_stack_room(bytes, [](void* context) { (*static_cast<Action*>(context))(); }, &moved);
  } else {
    std::optional<Result> result;
    with_stack_room(bytes, [&] { result.emplace(action()); });
    return std::move(*result);
  }
}

}  // namespace accy
