#include "families/common/kernel_builder.hpp"

#include <algorithm>

#include "families/common/embedded.hpp"

namespace accy {
namespace {

constexpr std::string_view kIncludePrefix = "#include \"families/";

std::string_view embedded_text(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path) return file.text;
  }
  fail(ErrorCode::compile_failed, "no kernel file {} is embedded", in_quotes(path));
}

// Pastes source and, once each, the files that it includes, so that the stamp covers them all.
// #line keeps diagnostics pointing at the real files.
class Paster {
 public:
  explicit Paster(std::string& text) : text_(text) {}

  void file(std::string_view path) {
    if (std::ranges::find(pasted_, path) != pasted_.end()) return;
    pasted_.push_back(path);
    source(formatted("families/{}", path), embedded_text(path));
  }

  void source(std::string_view name, std::string_view lines) {
    text_ += formatted("#line 1 \"{}\"\n", name);
    int line_number = 0;
    for (std::string_view line : split(lines, '\n')) {
      ++line_number;
      if (line.starts_with(kIncludePrefix)) {
        line.remove_prefix(kIncludePrefix.size());
        file(line.substr(0, line.find('"')));
        text_ += formatted("#line {} \"{}\"\n", line_number + 1, name);
        continue;
      }
      if (line != "#pragma once") text_ += line;
      text_ += '\n';
    }
  }

 private:
  std::string& text_;
  std::vector<std::string_view> pasted_;
};

// "scan/kernels/cuda/lookback.cu" gives "accy_scan_cuda_lookback".
std::string entry_name(std::string_view file) {
  std::string name = "accy";
  for (const std::string_view part : split(file.substr(0, file.rfind('.')), '/')) {
    if (part != "kernels") name += formatted("_{}", part);
  }
  return name;
}

}  // namespace

int padded_rank(int rank, bool cuda) {
  if (!cuda) return rank <= 4 ? 4 : rank <= 16 ? 16 : kMaxRank;
  return rank <= 4 ? rank : static_cast<int>(round_up(rank, 4));
}

KernelBuilder::KernelBuilder(const DeviceInfo& device, std::string_view file)
    : cuda_(device.is_cuda()), file_(file) {
  if (!cuda_) {
    target_constants_ = formatted("constexpr int kVectorBytes = {};\n", device.cpu.vector_bytes);
  }
}

KernelBuilder& KernelBuilder::type(std::string_view name, DType dtype) {
  return code(formatted("using {} = {};", name, type_info(dtype).kernel_name));
}

KernelBuilder& KernelBuilder::constant(std::string_view name, Index value) {
  return code(formatted("constexpr int {}{{{}}};", name, value));
}

KernelBuilder& KernelBuilder::flag(std::string_view name, bool value) {
  return code(formatted("constexpr bool {} = {};", name, value));
}

KernelBuilder& KernelBuilder::include(std::string_view file) {
  definitions_ += formatted("{}{}\"\n", kIncludePrefix, file);
  return *this;
}

KernelBuilder& KernelBuilder::code(std::string_view definitions) {
  // A printed expression starts with its own includes, which stay outside the namespace.
  while (definitions.starts_with("#include")) {
    const std::string_view line = definitions.substr(0, definitions.find('\n'));
    definitions_.append(line) += '\n';
    definitions.remove_prefix(std::min(line.size() + 1, definitions.size()));
  }
  if (!definitions.empty()) definitions_ += formatted("namespace given {{\n{}\n}}\n", definitions);
  return *this;
}

KernelBuilder& KernelBuilder::fix_indices() {
  fixed_ = true;
  return *this;
}

KernelBuilder& KernelBuilder::index(std::string_view name, Index value) {
  if (!fixed_) return variable_index(name, value);
  members_ += formatted("  static constexpr Index {} = {};\n", name, value);
  return *this;
}

KernelBuilder& KernelBuilder::variable_index(std::string_view name, Index value) {
  members_ += formatted("  Index {};\n", name);
  arguments_.emplace_back(value);
  return *this;
}

KernelBuilder& KernelBuilder::pointer(std::string_view name, std::string_view pointee,
                                      BufferRef buffer) {
  members_ += formatted("  {}* {};\n", pointee, name);
  arguments_.emplace_back(buffer);
  return *this;
}

KernelBuilder& KernelBuilder::scalar(std::string_view field, DType dtype) {
  members_ += formatted("  alignas(8) {} {};\n", type_info(dtype).kernel_name, field);
  arguments_.emplace_back(ScalarRef{field, dtype});
  return *this;
}

KernelBuilder& KernelBuilder::walk(std::string_view name, const Walk& walk) {
  if (fixed_) {
    members_ +=
        formatted("  static constexpr Walk<{}, {}> {}{{", walk.rank(), walk.strides.size(), name);
    for (const Index size : walk.sizes) members_ += formatted("{}, ", size);
    for (const Dims& strides : walk.strides) {
      for (const Index stride : strides) members_ += formatted("{}, ", stride);
    }
    members_ += "};\n";
    return *this;
  }
  members_ += formatted("  Walk<{}, {}> {};\n", walk.rank(), walk.strides.size(), name);
  arguments_.insert(arguments_.end(), walk.sizes.begin(), walk.sizes.end());
  for (const Dims& strides : walk.strides) {
    arguments_.insert(arguments_.end(), strides.begin(), strides.end());
  }
  return *this;
}

KernelBuilder& KernelBuilder::padded_walk(std::string_view name, const Walk& walk) {
  Walk padded;
  for (int axis = walk.rank() - padded_rank(walk.rank(), cuda_); axis < walk.rank(); ++axis) {
    padded.append(axis < 0 ? 1 : walk.sizes[axis], walk.steps(std::max(axis, 0)));
  }
  return this->walk(name, padded);
}

KernelBuilder& KernelBuilder::pointers(std::string_view name, std::span<const Argument> words) {
  members_ += formatted("  void* {}[{}];\n", name, words.size());
  arguments_.insert(arguments_.end(), words.begin(), words.end());
  return *this;
}

KernelBuilder& KernelBuilder::host() {
  members_ += "  Host host;\n";
  arguments_.emplace_back(HostRef{});
  arguments_.insert(arguments_.end(), kCudaHostWords - 1, Index{0});
  return include("common/kernels/cuda_host.cuh");
}

KernelBuilder& KernelBuilder::tensor_map(std::string_view name, const TensorMapRef& map) {
  // A map starts on a multiple of its size, as its type's alignment has it in the kernel.
  const auto is_map = [](const Argument& word) {
    return std::holds_alternative<TensorMapRef>(word);
  };
  while ((arguments_.size() - std::ranges::count_if(arguments_, is_map)) % TensorMap::kWords != 0) {
    arguments_.emplace_back(Index{0});
  }
  members_ += formatted("  TensorMap {};\n", name);
  arguments_.emplace_back(map);
  return *this;
}

Launch KernelBuilder::launch(const Geometry& geometry) const {
  Source source{.name = entry_name(file_), .text = {}};
  source.text = formatted("#define ACCY_ENTRY {}\n{}", source.name, target_constants_);
  const std::string generated =
      formatted("{}{}namespace given {{\nstruct Args {{\n{}}};\n}}\nusing given::Args;",
                // Until every kernel declares its names.
                embedded_text(file_).find("using given::") == std::string_view::npos
                    ? "namespace given {} using namespace given;\n"
                    : "",
                definitions_, members_);
  Paster paster(source.text);
  paster.file(cuda_ ? "common/kernels/cuda_prelude.cuh" : "common/kernels/cpu_prelude.hpp");
  paster.source("generated", generated);
  paster.file(file_);
  return {std::move(source), geometry, arguments_};
}

}  // namespace accy
