// The command's tensors, which may be files as well as specs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/workload/call.hpp"
#include "tools/cli/npy.hpp"

namespace accy::cli {

// A TENSOR of the command line: "x.npy", "x.npy:q4_0", "f32:64x32" or "f32:64x32@1,64".
class Input {
 public:
  // Learns the layout, and allocates no data.
  explicit Input(std::string_view text);

  const Layout& layout() const { return layout_; }
  bool is_file() const { return file_.has_value(); }
  // Fills layout().reach(), which starts at `data`: from the file, or else at random. Call it once.
  void read(std::byte* data, std::uint64_t seed);

 private:
  Layout layout_;
  std::optional<NpyFile> file_;
};

// For a call whose data is not needed: reads its files' headers, as the library knows only specs.
void replace_files_with_specs(CallArguments& call);

}  // namespace accy::cli
