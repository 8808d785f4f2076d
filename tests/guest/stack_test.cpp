#include <pthread.h>
#include <ucontext.h>

#include <algorithm>
#include <numeric>

#include "tests/guest/host.hpp"

namespace accy::test {
namespace {

constexpr std::size_t kSmallStackBytes = 64 << 10;

void on_small_thread(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kSmallStackBytes);
  // So that no frame can step over it.
  pthread_attr_setguardsize(&attributes, 4 << 20);
  const auto start = [](void* function) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(function))());
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
}

// Values from 0 up, in no order.
std::vector<std::int64_t> shuffled(Index count) {
  std::vector<std::int64_t> values(count);
  for (Index i = 0; i < count; ++i) values[i] = i * 2654435761 % count;
  return values;
}

TEST(GuestStack, EverySortAndSelectionRunsOnASmallOne) {
  in_child([] {
    constexpr Index kCount = 1 << 16;
    const std::vector<std::int64_t> keys = shuffled(kCount);
    std::vector<std::int64_t> sorted(kCount);
    std::iota(sorted.begin(), sorted.end(), 0);
    const Tensor x = view(keys.data(), {kCount});
    std::vector<std::int64_t> out(kCount);
    const Tensor y = view(out.data(), {kCount});
    for (const std::string& kernel : fitting_kernels(OwnedOp(Sort{}), {x, y})) {
      std::ranges::fill(out, -1);
      on_small_thread([&] { run(Sort{}, {x, y}, {.kernel = kernel}); });
      EXPECT_TRUE(out == sorted) << kernel;
    }
    on_small_thread([&] {
      prepare(TopK{.k = 2}, {x, y.slice(0, 0, 2), y.slice(0, 2, 4)})
          .run({x, y.slice(0, 0, 2), y.slice(0, 2, 4)});
    });
    EXPECT_EQ(out[1], kCount - 2);
    EXPECT_EQ(keys.at(out[3]), kCount - 2);
  });
}

TEST(GuestStack, PlanningCompilingAndErrorsFitASmallOne) {
  in_child([] {
    on_small_thread([] {
      std::string deep = "e0";
      for (int level = 0; level < 30; ++level) deep = "abs(1 + " + deep + ")";
      const Runtime runtime({.cache_dir = "off"});
      for (const Device device : {cpu(), cuda()}) {
        float value = 2;
        const Buffer x = empty(DType::f32, {}, device);
        // gpusim runs kernels on the caller's stack, as no driver does.
        const Plan plan = runtime.prepare(Map{deep}, {x, outputs_of(Map{deep}, {x}).at(0)});
        expect_refusal([&] { runtime.run(Map{deep + " +"}, {x, x}); }, {"expression"});
        if (device != cpu()) continue;
        plan.run({view(&value, {}), view(&value, {})});
        EXPECT_EQ(value, 32);
      }
    });
  });
}

TEST(GuestStack, ACoroutineOfALargeThreadHasItsOwnSmallOne) {
  in_child([] {
    static const Runtime runtime;
    sort_in_parallel(runtime);
    // What lies below the stack shows any overflow.
    std::vector<char> memory(16 * kSmallStackBytes, 'x');
    const std::span below(memory.data(), memory.size() - kSmallStackBytes / 2);
    ucontext_t caller{};
    ucontext_t coroutine{};
    getcontext(&coroutine);
    coroutine.uc_stack.ss_sp = below.data() + below.size();
    coroutine.uc_stack.ss_size = memory.size() - below.size();
    coroutine.uc_link = &caller;
    makecontext(&coroutine, [] { sort_in_parallel(runtime); }, 0);
    swapcontext(&caller, &coroutine);
    EXPECT_EQ(std::ranges::count(below, 'x'), below.size());
  });
}

}  // namespace
}  // namespace accy::test
