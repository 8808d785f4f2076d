#include "families/common/kernel_builder.hpp"

#include <algorithm>

#include "families/common/cpu_effort.hpp"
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

std::string paste_includes(const Source& source) {
  std::string text;
  Paster(text).source("generated", source.text);
  return text;
}

// A launch is built for every new shape, and this makes no string on the way.
template <class... Parts>
void append(std::string& text, const Parts&... parts) {
  std::size_t at = text.size();
  text.resize(at + (std::string_view(parts).size() + ...));
  ((at += std::string_view(parts).copy(&text[at], std::string_view::npos)), ...);
}

// "scan/kernels/cuda/lookback.cu" gives "accy_scan_cuda_lookback".
std::string entry_name(std::string_view file) {
  std::string name =
      replaced(formatted("accy_{}", file.substr(0, file.rfind('.'))), "/kernels/", "/");
  std::ranges::replace(name, '/', '_');
  return name;
}

}  // namespace

int padded_rank(int rank, bool cuda) {
  if (!cuda) return rank <= 4 ? 4 : rank <= 16 ? 16 : kMaxRank;
  return rank <= 4 ? rank : static_cast<int>(round_up(rank, 4));
}

KernelBuilder::KernelBuilder(const DeviceInfo& device, std::string_view file)
    : cuda_(device.is_cuda()), file_(file), vector_bytes_(device.cpu.vector_bytes) {
  definitions_.reserve(2000);
  members_.reserve(1000);
  arguments_.reserve(32);
}

KernelBuilder& KernelBuilder::type(std::string_view name, DType dtype) {
  if (is_complex(dtype)) include("common/kernels/complex.hpp");
  if (is_quantized(dtype)) include("common/kernels/quantized.hpp");
  append(definitions_, "using ", name, " = ", type_info(dtype).kernel_name, ";\n");
  return *this;
}

KernelBuilder& KernelBuilder::constant(std::string_view name, Index value) {
  append(definitions_, "constexpr int ", name, "{", std::to_string(value), "};\n");
  return *this;
}

KernelBuilder& KernelBuilder::flag(std::string_view name, bool value) {
  append(definitions_, "constexpr bool ", name, value ? " = true;\n" : " = false;\n");
  return *this;
}

KernelBuilder& KernelBuilder::include(std::string_view file) {
  append(definitions_, "}\n", kIncludePrefix, file, "\"\nnamespace given {\n");
  return *this;
}

KernelBuilder& KernelBuilder::code(std::string_view definitions) {
  // A printed expression starts with its own includes, which stay outside the namespace.
  while (definitions.starts_with(kIncludePrefix)) {
    const std::string_view line = definitions.substr(0, definitions.find('\n'));
    include(line.substr(kIncludePrefix.size(), line.rfind('"') - kIncludePrefix.size()));
    definitions.remove_prefix(std::min(line.size() + 1, definitions.size()));
  }
  append(definitions_, definitions, "\n");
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
  append(members_, "  Index ", name, ";\n");
  arguments_.emplace_back(value);
  return *this;
}

KernelBuilder& KernelBuilder::pointer(std::string_view name, std::string_view pointee,
                                      BufferRef buffer) {
  append(members_, "  ", pointee, "* ", name, ";\n");
  arguments_.emplace_back(buffer);
  return *this;
}

KernelBuilder& KernelBuilder::scalar(std::string_view field, DType dtype) {
  append(members_, "  alignas(8) ", type_info(dtype).kernel_name, " ", field, ";\n");
  arguments_.emplace_back(ScalarRef{field, dtype});
  if (dtype == DType::c128) arguments_.emplace_back(Index{0});  // its second word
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

KernelBuilder& KernelBuilder::row_tasks(const Walk& walk, Index tasks) {
  const Index per_task = round_up(ceil_div(walk.count(), tasks), kCacheLineBytes);
  return index("elements", walk.count())
      .index("per_task", per_task)
      .index("tasks", ceil_div(walk.count(), per_task))
      .walk("plane", walk.plane(walk.rank() - 2))
      .padded_walk("planes", walk.without(walk.rank() - 2, walk.rank() - 1));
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
  Source source{.name = entry_name(file_), .text = {}, .paste_includes = paste_includes};
  std::string& text = source.text;
  text.reserve(definitions_.size() + members_.size() + 400);
  append(text, "#define ACCY_ENTRY ", source.name, "\n");
  if (!cuda_) append(text, "constexpr int kVectorBytes = ", std::to_string(vector_bytes_), ";\n");
  append(text, kIncludePrefix, "common/kernels/", cuda_ ? "cuda_prelude.cuh" : "cpu_prelude.hpp",
         "\"\n");
  append(text, "namespace given {\n", definitions_, "struct Args {\n", members_, "};\n}\n");
  append(text, "using given::Args;\n", kIncludePrefix, file_, "\"\n");
  return {std::move(source), geometry, arguments_};
}

}  // namespace accy
