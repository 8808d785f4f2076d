#include "jit/cpu/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <new>

#include "jit/backend.hpp"
#include "support/text.hpp"
#include "support/thread_owned.hpp"

namespace accy::jit_cpu {

struct AlignedDelete {
  std::align_val_t alignment;
  void operator()(void* data) const { operator delete(data, alignment); }
};
using AlignedBytes = std::unique_ptr<void, AlignedDelete>;

namespace {

constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
constexpr std::size_t kAlwaysKeptBytes = std::size_t{1} << 20;
constexpr std::size_t kAddressSpaceBytes = std::size_t{1} << 47;

// Huge pages spare a large block most of its page faults and TLB misses.
AlignedBytes allocate_aligned(std::size_t bytes) {
  const bool huge = bytes >= kHugePageBytes;
  const std::align_val_t alignment{huge ? kHugePageBytes : kScratchAlignment};
  void* data = bytes < kAddressSpaceBytes ? operator new(bytes, alignment, std::nothrow) : nullptr;
  if (data == nullptr) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes on cpu", bytes);
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
  return {data, {alignment}};
}

constinit std::atomic<std::size_t> kept_scratch_bytes = 0;

bool reserve_kept_bytes(std::size_t bytes) {
  if (kept_scratch_bytes.fetch_add(bytes) + bytes <= kMaxKeptScratchBytes) return true;
  kept_scratch_bytes -= bytes;
  return false;
}

// Rounds up by at most an eighth, so that slowly growing problems seldom need a new block.
std::size_t block_size_for(std::size_t bytes) {
  if (bytes > kMaxKeptScratchBytes) return bytes;
  return round_up(bytes, std::max(std::bit_floor(bytes) / 8, kScratchAlignment));
}

}  // namespace

struct Scratch::Block {
  explicit Block(std::size_t size)
      : memory(allocate_aligned(size)),
        bytes(size),
        counted(size > kAlwaysKeptBytes && reserve_kept_bytes(size)) {}
  ~Block() {
    if (counted) kept_scratch_bytes -= bytes;
  }

  bool may_be_kept() const { return counted || bytes <= kAlwaysKeptBytes; }

  AlignedBytes memory;
  std::size_t bytes;
  bool counted;
};

std::shared_ptr<void> allocate_buffer(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  return allocate_aligned(bytes);
}

void require_executable_memory() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) fail(ErrorCode::out_of_memory, "no memory to load a CPU kernel");
  const bool forbidden = mprotect(page, 1, PROT_READ | PROT_EXEC) != 0 && errno != ENOMEM;
  munmap(page, 1);
  if (forbidden) {
    fail(ErrorCode::unavailable,
         "CPU kernels need executable memory, which this process is forbidden to make: see "
         "PR_SET_MDWE, systemd's MemoryDenyWriteExecute and SELinux's execmem");
  }
}

void* Scratch::take(std::size_t bytes) {
  std::unique_ptr<Block> block = ThreadOwned<Block>::take();
  if (block == nullptr || block->bytes < bytes) {
    block.reset();
    block = std::make_unique<Block>(block_size_for(bytes));
  }
  block_ = block.release();
  return block_->memory.get();
}

void Scratch::give_back() noexcept {
  std::unique_ptr<Block> block(block_);
  if (block->may_be_kept()) ThreadOwned<Block>::keep(std::move(block));
}

}  // namespace accy::jit_cpu
