#include "runtime/family/program.hpp"

#include "jit/backend.hpp"

namespace accy {

BufferRef Program::scratch(Index bytes) {
  const Index offset = round_up(scratch_bytes, kScratchAlignment);
  if (bytes < 0 || bytes > kMaxBytes - offset) {
    fail(ErrorCode::out_of_memory, "the workspace would be larger than {} bytes", kMaxBytes);
  }
  scratch_bytes = offset + bytes;
  return {.space = BufferRef::Space::scratch, .offset = offset};
}

}  // namespace accy
