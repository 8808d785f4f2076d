#include "runtime/family/program.hpp"

#include "jit/backend.hpp"

namespace accy {

std::span<Argument> arguments_of(Step& step) {
  if (auto* launch = std::get_if<Launch>(&step)) return launch->arguments;
  if (auto* call = std::get_if<HostCall>(&step)) return call->arguments;
  return {};
}

std::span<const Argument> arguments_of(const Step& step) {
  return arguments_of(const_cast<Step&>(step));
}

BufferRef Program::scratch(Index bytes) {
  const Index offset = round_up(scratch_bytes, kScratchAlignment);
  if (bytes < 0 || bytes > kMaxBytes - offset) {
    fail(ErrorCode::out_of_memory, "the workspace would be larger than {} bytes", kMaxBytes);
  }
  scratch_bytes = offset + bytes;
  return {.space = BufferRef::Space::scratch, .offset = offset};
}

}  // namespace accy
