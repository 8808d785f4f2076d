// A warm call allocates nothing. gpusim does, as a driver may, so on CUDA only allocations asked
// for from outside it are counted.
#include <dlfcn.h>
#include <execinfo.h>

#include <cstdlib>
#include <cstring>

#include "tests/harness/harness.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" void* __libc_malloc(std::size_t bytes);
extern "C" void* __libc_memalign(std::size_t alignment, std::size_t bytes);

namespace {

thread_local bool counting = false;
thread_local int allocations = 0;

void note_allocation();

}  // namespace

extern "C" __attribute__((visibility("default"))) void* malloc(std::size_t bytes) noexcept {
  note_allocation();
  return __libc_malloc(bytes);
}

extern "C" __attribute__((visibility("default"))) void* aligned_alloc(std::size_t alignment,
                                                                      std::size_t bytes) noexcept {
  note_allocation();
  return __libc_memalign(alignment, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace {

void note_allocation() {
  if (!counting) return;
  counting = false;
  void* frames[64];
  bool in_driver = false;
  for (int depth = backtrace(frames, 64); depth-- > 0;) {
    Dl_info info{};
    if (dladdr(frames[depth], &info) != 0 && std::strstr(info.dli_fname, "libcuda.so") != nullptr) {
      in_driver = true;
    }
  }
  allocations += in_driver ? 0 : 1;
  counting = true;
}

}  // namespace

namespace accy::test {
namespace {

template <class Action>
int allocations_in(Action action) {
  allocations = 0;
  counting = true;
  action();
  counting = false;
  return allocations;
}

template <Operation Op>
void expect_no_allocation_once_warm(const Op& op, Tensors tensors) {
  const Plan plan = prepare(op, tensors);
  const auto both_ways = [&] {
    run(op, tensors);
    plan.run(tensors);
  };
  EXPECT_GT(allocations_in(both_ways), 0) << "a cold call does, which shows that they are counted";
  both_ways();
  EXPECT_EQ(allocations_in(both_ways), 0) << plan.explain();
}

TEST(WarmCall, AllocatesNothing) {
  for (const Index side : {4, device() == cpu() ? 512 : 32}) {
    const auto a = Array<float>::filled({side, side}, 0);
    const auto c = Array<float>::filled({side, side}, 0);
    expect_no_allocation_once_warm(Matmul{.alpha = 2, .epilogue = "relu(x) + 1"}, {a, a, c});
    expect_no_allocation_once_warm(Scan{}, {a.tensor().reshape({-1}), c.tensor().reshape({-1})});
    expect_no_allocation_once_warm(Sort{}, {c, c});
    expect_no_allocation_once_warm(Copy{}, {c.tensor().transpose(), c});
  }
}

TEST(WarmCall, ViewsAllocateNothingUpToRankEight) {
  const Buffer out = empty(DType::f32, {1, 1, 1, 1, 1, 1, 1, 2}, device());
  const auto x = Array<float>::filled({2}, 1);
  const auto call = [&] { run(Copy{}, {view(x.data(), {1, 1, 1, 1, 1, 1, 1, 2}, device()), out}); };
  call();
  EXPECT_EQ(allocations_in(call), 0);
}

}  // namespace
}  // namespace accy::test
