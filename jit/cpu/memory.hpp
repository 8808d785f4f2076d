// Host memory for buffers and for kernels' scratch. Both throw `out_of_memory`.
#pragma once

#include <cstddef>
#include <memory>

namespace accy::jit_cpu {

// Aligned to kScratchAlignment; null for no bytes.
std::shared_ptr<void> allocate_buffer(std::size_t bytes);

// Throws `unavailable` if the process is forbidden to make memory executable, as kernels need.
void require_executable_memory();

// What all threads together may keep between calls, not counting blocks of up to 1 MiB.
inline constexpr std::size_t kMaxKeptScratchBytes = std::size_t{512} << 20;

// The scratch of one submission. Each thread keeps its largest block for its next call, so a warm
// call neither allocates nor locks, and touches no new page. The block is taken out while in use,
// so a nested call gets another.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (block_ != nullptr) give_back();
  }

  // At most once.
  void* take(std::size_t bytes);

  struct Block;

 private:
  void give_back() noexcept;

  Block* block_ = nullptr;
};

}  // namespace accy::jit_cpu
