#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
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
      for (int level = 0; level < 30; ++level) deep.insert(0, "abs(1 + ").append(")");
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

// The stack is at the end of `memory`, and the rest shows any overflow.
void sort_in_a_coroutine(std::span<char> memory) {
  static const Runtime runtime;
  std::ranges::fill(memory, 'x');
  const std::span below = memory.first(memory.size() - kSmallStackBytes / 2);
  ucontext_t caller{};
  ucontext_t coroutine{};
  getcontext(&coroutine);
  coroutine.uc_stack.ss_sp = below.data() + below.size();
  coroutine.uc_stack.ss_size = memory.size() - below.size();
  coroutine.uc_link = &caller;
  makecontext(&coroutine, [] { sort_in_parallel(runtime); }, 0);
  swapcontext(&caller, &coroutine);
  EXPECT_EQ(std::ranges::count(below, 'x'), below.size());
}

TEST(GuestStack, ACoroutineOfALargeThreadHasItsOwnSmallOne) {
  in_child([] {
    sort_in_parallel(Runtime());
    std::vector<char> memory(16 * kSmallStackBytes);
    sort_in_a_coroutine(memory);
  });
}

TEST(GuestStack, ACoroutineMayLieWhereAnUnlimitedOneCouldGrow) {
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  if (limit.rlim_max != RLIM_INFINITY) GTEST_SKIP() << "needs `ulimit -s unlimited`";
  in_child([&] {
    limit.rlim_cur = RLIM_INFINITY;
    ASSERT_EQ(setrlimit(RLIMIT_STACK, &limit), 0);
    sort_in_parallel(Runtime());
    constexpr std::size_t kBytes = 16 * kSmallStackBytes;
    const std::uintptr_t place = (reinterpret_cast<std::uintptr_t>(&limit) - (64 << 20)) & -kBytes;
    void* memory = mmap(reinterpret_cast<void*>(place), kBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    ASSERT_NE(memory, MAP_FAILED);
    sort_in_a_coroutine({static_cast<char*>(memory), kBytes});
  });
}

}  // namespace
}  // namespace accy::test
