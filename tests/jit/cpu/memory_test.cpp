#include "jit/cpu/memory.hpp"

#include <cstring>
#include <thread>

#include "tests/jit/cpu/kernels.hpp"

namespace accy::test {
namespace {

// Writes `mark` at the end of that much scratch, and returns what was there.
char swap_scratch_mark(Backend& backend, std::size_t bytes, char mark) {
  submit(backend, [&](Queue& queue) {
    char* scratch = static_cast<char*>(queue.scratch(bytes));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(scratch) % kScratchAlignment, 0);
    std::swap(scratch[bytes - 1], mark);
  });
  return mark;
}

TEST(CpuMemory, AThreadKeepsItsScratchAcrossSmallerAndFailedCalls) {
  const auto backend = jit_cpu::open(1);
  constexpr std::size_t kBytes = std::size_t{64} << 20;
  swap_scratch_mark(*backend, kBytes, 'k');
  swap_scratch_mark(*backend, 100, 's');
  const auto failing = [](Queue& queue) {
    queue.scratch(100);
    throw std::exception();
  };
  EXPECT_THROW(submit(*backend, failing), std::exception);
  EXPECT_EQ(swap_scratch_mark(*backend, kBytes, 0), 'k');
}

TEST(CpuMemory, ScratchPastTheBoundIsGivenBack) {
  const auto backend = jit_cpu::open(1);
  constexpr std::size_t kBytes = jit_cpu::kMaxKeptScratchBytes + 1;
  swap_scratch_mark(*backend, kBytes, 'k');
  EXPECT_NE(swap_scratch_mark(*backend, kBytes, 0), 'k');
}

TEST(CpuMemory, ANestedSubmissionGetsScratchOfItsOwn) {
  const auto backend = jit_cpu::open(1);
  swap_scratch_mark(*backend, 16, 0);
  submit(*backend, [&](Queue& queue) {
    char* outer = static_cast<char*>(queue.scratch(16));
    queue.fill(outer, 'o', 16);
    swap_scratch_mark(*backend, 16, 'i');
    EXPECT_EQ(std::string_view(outer, 16), std::string(16, 'o'));
  });
}

TEST(CpuMemory, ScratchWorksWhileAThreadEnds) {
  struct LastWords {
    Backend* backend;
    char* found;
    ~LastWords() { *found = swap_scratch_mark(*backend, 4096, 0); }
  };
  const auto backend = jit_cpu::open(1);
  char found = 0;
  std::thread([&] {
    thread_local const LastWords last_words{backend.get(), &found};
    swap_scratch_mark(*backend, 4096, 'k');
  }).join();
  EXPECT_EQ(found, 'k');
}

TEST(CpuMemory, BuffersAreAlignedAndImpossibleSizesAreErrors) {
  const auto backend = jit_cpu::open(1);
  EXPECT_EQ(backend->allocate(0), nullptr);
  for (const std::size_t bytes : {1, 1000, 5 << 20}) {
    const std::shared_ptr<void> memory = backend->allocate(bytes);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.get()) % kScratchAlignment, 0);
    std::memset(memory.get(), 1, bytes);
  }
  for (const std::size_t bytes : {std::size_t{1} << 60, SIZE_MAX}) {
    const std::vector<std::string> words{std::to_string(bytes)};
    expect_error([&] { backend->allocate(bytes); }, ErrorCode::out_of_memory, words);
    expect_error([&] { swap_scratch_mark(*backend, bytes, 0); }, ErrorCode::out_of_memory, words);
  }
}

}  // namespace
}  // namespace accy::test
