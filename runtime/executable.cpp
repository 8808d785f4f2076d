#include "runtime/executable.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/placement.hpp"
#include "support/float_mode.hpp"

namespace accy {
namespace {

std::size_t field_index(const Family& family, std::string_view name) {
  const std::vector<FieldInfo>& fields = family.info().fields;
  return std::ranges::find(fields, name, &FieldInfo::name) - fields.begin();
}

Scalar scalar_field(const Family& family, OpView op, std::size_t field) {
  return std::get<Scalar>(field < op.fields.size() ? op.fields[field]
                                                   : family.info().fields.at(field).default_value);
}

std::uint64_t scalar_word(Scalar scalar, DType dtype) {
  const DefaultFloatMode mode;
  // -1.0 means -1, so in an integer type it wraps, where a cast from a float would saturate.
  if (!is_floating(dtype) && classify(scalar) == ScalarClass::whole) scalar = scalar.as<Index>();
  std::uint64_t word = 0;
  store(&word, dtype, scalar);
  return word;
}

void copy_words(std::span<const std::uint64_t> from, std::uint64_t* to) {
  // Told that the count is bounded, GCC would use `rep movs`, which takes long to start.
  std::size_t bytes = from.size_bytes();
  asm("" : "+r"(bytes));
  if (bytes != 0) std::memcpy(to, from.data(), bytes);
}

}  // namespace

// An executable with one call's values.
class Executable::Bound final : public Work {
 public:
  Bound(const Executable& executable, OpView op, std::span<const Tensor> tensors, void* scratch)
      : executable_(executable), op_(op), tensors_(tensors), scratch_(scratch) {}

  void enqueue(Queue& queue) const override {
    const Index bytes = executable_.scratch_bytes_;
    void* const scratch = scratch_ != nullptr || bytes == 0 ? scratch_ : queue.scratch(bytes);
    const auto address = [&](const BufferRef& buffer) {
      void* base =
          buffer.space == BufferRef::Space::scratch ? scratch : tensors_[buffer.operand].data();
      return reinterpret_cast<std::uintptr_t>(base) + buffer.offset;
    };
    for (const auto& step : executable_.steps_) {
      if (const auto* fill = std::get_if<Fill>(&step)) {
        queue.fill(reinterpret_cast<void*>(address(fill->buffer)), fill->byte, fill->bytes);
        continue;
      }
      const auto& launch = std::get<LoadedLaunch>(step);
      alignas(128) std::uint64_t words[kMaxArgumentWords];
      copy_words(launch.words, words);
      for (const auto& [word, buffer] : launch.buffers) words[word] = address(buffer);
      for (const auto& [word, field, dtype] : launch.scalars) {
        words[word] = scalar_word(scalar_field(*executable_.signature_.family, op_, field), dtype);
      }
      for (const auto& [word, map] : launch.maps) {
        queue.encode(map.map, reinterpret_cast<void*>(address(map.buffer)), words + word);
      }
      if (launch.kernel) [[likely]] {
        queue.launch(*launch.kernel, launch.geometry, {words, launch.words.size()});
      } else {
        queue.multiply(launch.product, {words, launch.words.size()});
      }
    }
  }

 private:
  const Executable& executable_;
  OpView op_;
  std::span<const Tensor> tensors_;
  void* scratch_;
};

Executable::Executable(Signature signature, const Program& program, const Target& target,
                       const Kernels& kernels)
    : signature_(std::move(signature)),
      backend_(target.backend),
      scratch_bytes_(program.scratch_bytes) {
  auto kernel = kernels.begin();
  for (const Step& step : program.steps) {
    if (const auto* fill = std::get_if<Fill>(&step)) {
      if (fill->bytes != 0) steps_.emplace_back(*fill);
      continue;
    }
    LoadedLaunch loaded;
    if (const auto* launch = std::get_if<Launch>(&step)) {
      loaded = {*kernel++, launch->geometry};
    } else {
      loaded.product = std::get<VendorCall>(step).product;
    }
    for (const Argument& argument : arguments_of(step)) {
      const std::size_t word = loaded.words.size();
      loaded.words.push_back(0);
      if (const auto* buffer = std::get_if<BufferRef>(&argument)) {
        loaded.buffers.push_back({word, *buffer});
      } else if (const auto* scalar = std::get_if<ScalarRef>(&argument)) {
        const std::size_t field = field_index(*signature_.family, scalar->field);
        const ScalarClass known =
            classify(scalar_field(*signature_.family, signature_.op.view(), field));
        if (known == ScalarClass::zero || known == ScalarClass::one) {
          loaded.words[word] = scalar_word(known == ScalarClass::one ? 1 : 0, scalar->dtype);
        } else {
          loaded.scalars.push_back({word, field, scalar->dtype});
        }
      } else if (const auto* map = std::get_if<TensorMapRef>(&argument)) {
        loaded.maps.push_back({word, *map});
        loaded.words.resize(word + TensorMap::kWords);
      } else {
        loaded.words[word] = std::get<Index>(argument);
      }
    }
    if (loaded.words.size() > kMaxArgumentWords) {
      fail(ErrorCode::unsupported,
           "so many tensors of so many axes pass a kernel's limit of {} arguments",
           kMaxArgumentWords);
    }
    steps_.emplace_back(std::move(loaded));
  }
}

void* Executable::checked_scratch(Workspace workspace, std::span<const Tensor> tensors) const {
  if (workspace.data == nullptr) {
    refuse("the workspace has {} bytes, but its pointer is null", workspace.bytes);
  }
  if (workspace.bytes < workspace_bytes()) {
    refuse("the workspace has {} bytes, but this call needs {}", workspace.bytes,
           workspace_bytes());
  }
  if (scratch_bytes_ == 0) return nullptr;
  const auto given = reinterpret_cast<std::uintptr_t>(workspace.data);
  const std::uintptr_t aligned = (given + kScratchAlignment - 1) & ~(kScratchAlignment - 1);
  const Footprint used{aligned, aligned, aligned + scratch_bytes_};
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (overlap_class(used, Footprint::of(tensors[i])) != OverlapClass::apart) {
      refuse("the workspace overlaps {}", signature_.roles[i].name);
    }
  }
  return reinterpret_cast<void*>(aligned);
}

void Executable::run(OpView op, std::span<const Tensor> tensors, void* stream,
                     Workspace workspace) const {
  signature_.check_addresses(tensors, Signature::Nulls::refused);
  run_checked(op, tensors, stream, workspace);
}

void Executable::run_checked(OpView op, std::span<const Tensor> tensors, void* stream,
                             Workspace workspace) const {
  // Whether outputs that cross share a byte depends on their distance, which no plan fixes.
  if (!signature_.crossing_outputs.empty()) [[unlikely]] {
    signature_.check_addresses(tensors, Signature::Nulls::refused);
  }
  const bool has_workspace = workspace.data != nullptr || workspace.bytes != 0;
  void* const scratch = has_workspace ? checked_scratch(workspace, tensors) : nullptr;
  if (!steps_.empty()) backend_->submit(Bound(*this, op, tensors, scratch), stream);
}

double Executable::time(OpView op, std::span<const Tensor> tensors, int repeats,
                        void* stream) const {
  signature_.check_addresses(tensors, Signature::Nulls::refused);
  return backend_->time(Bound(*this, op, tensors, nullptr), repeats, stream);
}

void freeze_scalars(Program& program, const Family& family, OpView op) {
  for (Step& step : program.steps) {
    for (Argument& argument : arguments_of(step)) {
      if (const auto* scalar = std::get_if<ScalarRef>(&argument)) {
        argument = static_cast<Index>(scalar_word(
            scalar_field(family, op, field_index(family, scalar->field)), scalar->dtype));
      }
    }
  }
}

}  // namespace accy
