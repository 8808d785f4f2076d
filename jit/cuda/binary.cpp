#include "jit/cuda/binary.hpp"

#include "support/text.hpp"

namespace accy::jit_cuda {

std::string Binary::pack() const {
  std::string bytes;
  for (const std::string_view text : {compiler, target, ptx}) bytes.append(text) += '\0';
  return bytes.append(cubin);
}

Binary Binary::unpack(std::string_view bytes) {
  const auto next_text = [&bytes] {
    const std::size_t end = bytes.find('\0');
    if (end == std::string_view::npos) refuse("these bytes are not a compiled CUDA kernel");
    const std::string_view text = bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
    return text;
  };
  return {.compiler = next_text(), .target = next_text(), .ptx = next_text(), .cubin = bytes};
}

}  // namespace accy::jit_cuda
