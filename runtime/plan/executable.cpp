#include "runtime/plan/executable.hpp"

#include <algorithm>
#include <cstring>

#include "jit/backend.hpp"
#include "runtime/call/placement.hpp"
#include "runtime/plan/lower.hpp"
#include "support/float_mode.hpp"

namespace accy {
namespace {

std::size_t field_index(const Family& family, std::string_view name) {
  const std::vector<FieldInfo>& fields = family.info().fields;
  return std::ranges::find(fields, name, &FieldInfo::name) - fields.begin();
}

// A c128 fills the next word too, for which a launch's arguments have a 0.
void store_scalar(std::uint64_t* word, Scalar scalar, DType dtype) {
  const DefaultFloatMode mode;
  // -1.0 means -1, so in an integer type it wraps, where a cast from a float would saturate.
  if (!is_floating(dtype) && classify(scalar) == ScalarClass::whole) scalar = scalar.as<Index>();
  store(word, dtype, scalar);
}

// Words are copied in groups, which is quicker than a call of memcpy for the few that are usual.
constexpr std::size_t kWordGroup = 4;
static_assert(kMaxArgumentWords % kWordGroup == 0);

std::uintptr_t address_of(const BufferRef& buffer, std::span<const Tensor> tensors, void* scratch) {
  void* base = buffer.space == BufferRef::Space::scratch ? scratch : tensors[buffer.operand].data();
  return reinterpret_cast<std::uintptr_t>(base) + buffer.offset;
}

// The call's program, with each Call replaced by that call's own steps. Adds a kernel to `kernels`
// for each launch.
Program flattened(const PlannedCall& call, Kernels& kernels) {
  Program flat;
  const BufferRef inner_scratch = inner_scratch_of(call);
  auto kernel = call.kernels.begin();
  auto inner = call.inner.begin();
  for (const Step& step : call.program.steps) {
    const auto* site = std::get_if<Call>(&step);
    if (site == nullptr) {
      if (std::holds_alternative<Launch>(step)) kernels.push_back(*kernel++);
      flat.steps.push_back(step);
      continue;
    }
    Program callee = flattened(*inner, kernels);
    freeze_scalars(callee, *inner->signature->family, site->op.view());
    move_buffers(callee, [&](BufferRef buffer) {
      const bool scratch = buffer.space == BufferRef::Space::scratch;
      return (scratch ? inner_scratch : site->tensors[buffer.operand].buffer) + buffer.offset;
    });
    std::ranges::move(callee.steps, std::back_inserter(flat.steps));
    ++inner;
  }
  return flat;
}

}  // namespace

[[gnu::always_inline]] inline void Executable::bind(const LoadedLaunch& launch, const OpView& op,
                                                    std::span<const Tensor> tensors, void* scratch,
                                                    std::uint64_t* words) const {
  for (std::size_t word = 0; word < launch.word_count; word += kWordGroup) {
    asm("" : "+r"(word));  // or the loop would become that call
    std::memcpy(words + word, launch.words.data() + word, kWordGroup * sizeof *words);
  }
  for (const auto& [word, buffer] : launch.buffers) {
    words[word] = address_of(buffer, tensors, scratch);
  }
  for (const auto& [word, field, dtype] : launch.scalars) {
    store_scalar(words + word, std::get<Scalar>(op.fields[field]), dtype);
  }
}

void Executable::enqueue(Queue& queue, const OpView& op, std::span<const Tensor> tensors,
                         void* scratch) const {
  if (scratch == nullptr && scratch_bytes_ != 0) scratch = queue.scratch(scratch_bytes_);
  struct Running {
    const Repeat* loop;
    std::size_t start;
    Index round;
  };
  Running running[Repeat::kMostNested];
  int depth = 0;
  const auto moved = [&](const BufferRef& buffer) {
    Index bytes = 0;
    for (int i = 0; i < depth && buffer.cursor.index >= 0; ++i) {
      bytes += running[i].round * running[i].loop->strides[buffer.cursor.index];
    }
    return bytes;
  };
  const auto pointer = [&](const BufferRef& buffer) {
    return reinterpret_cast<void*>(address_of(buffer, tensors, scratch) + moved(buffer));
  };
  for (std::size_t at = 0; at < steps_.size(); ++at) {
    const auto& step = steps_[at];
    if (const auto* launch = std::get_if<LoadedLaunch>(&step)) {
      alignas(128) std::uint64_t words[kMaxArgumentWords];
      bind(*launch, op, tensors, scratch, words);
      if (depth > 0) {
        for (const auto& [word, buffer] : launch->buffers) words[word] += moved(buffer);
      }
      for (const auto& [word, map] : launch->maps) {
        queue.encode(map.map, pointer(map.buffer), words + word);
      }
      if (launch->host_word) {
        queue.describe_host(signature_->family->info().name, words + *launch->host_word);
      }
      if (launch->kernel) [[likely]] {
        queue.launch(*launch->kernel, launch->geometry, {words, launch->word_count});
      } else {
        queue.call(launch->function, {words, launch->word_count});
      }
    } else if (const auto* fill = std::get_if<Fill>(&step)) {
      queue.fill(pointer(fill->buffer), fill->byte, fill->bytes);
    } else if (const auto* loop = std::get_if<Repeat>(&step)) {
      running[depth++] = {loop, at, 0};
    } else if (Running& inner = running[depth - 1]; ++inner.round < inner.loop->count) {
      at = inner.start;
    } else {
      --depth;
    }
  }
}

Executable::Executable(const PlannedCall& call, const Target& target)
    : signature_(call.signature),
      choice_{call.choice.kernel, call.choice.selected_by},
      backend_(target.backend),
      scratch_bytes_(scratch_bytes(call)) {
  if (call.inner.empty()) {
    link(call.program, call.kernels);
  } else {
    Kernels kernels;
    const Program flat = flattened(call, kernels);
    link(flat, kernels);
  }
}

void Executable::link(const Program& program, const Kernels& kernels) {
  auto kernel = kernels.begin();
  for (const Step& step : program.steps) {
    if (const auto* fill = std::get_if<Fill>(&step)) {
      if (fill->bytes != 0) steps_.emplace_back(*fill);
      continue;
    }
    if (const auto* loop = std::get_if<Repeat>(&step)) {
      steps_.emplace_back(*loop);
      continue;
    }
    if (std::holds_alternative<EndRepeat>(step)) {
      steps_.emplace_back(EndRepeat{});
      continue;
    }
    LoadedLaunch loaded;
    if (const auto* launch = std::get_if<Launch>(&step)) {
      loaded = {*kernel++, launch->geometry};
    } else {
      loaded.function = std::get<HostCall>(step).function;
    }
    loaded.words.reserve(round_up(arguments_of(step).size(), kWordGroup));
    loaded.buffers.reserve(signature_->operands.size());
    for (const Argument& argument : arguments_of(step)) {
      const std::size_t word = loaded.words.size();
      loaded.words.push_back(0);
      if (const auto* buffer = std::get_if<BufferRef>(&argument)) {
        loaded.buffers.push_back({word, *buffer});
      } else if (const auto* scalar = std::get_if<ScalarRef>(&argument)) {
        const std::size_t field = field_index(*signature_->family, scalar->field);
        const ScalarClass known = classify(std::get<Scalar>(signature_->op.view().fields[field]));
        if (known == ScalarClass::zero || known == ScalarClass::one) {
          store_scalar(&loaded.words[word], known == ScalarClass::one ? 1 : 0,
                       part_type(scalar->dtype));
        } else {
          loaded.scalars.push_back({word, field, scalar->dtype});
        }
      } else if (const auto* map = std::get_if<TensorMapRef>(&argument)) {
        loaded.maps.push_back({word, *map});
        loaded.words.resize(word + TensorMap::kWords);
      } else if (std::holds_alternative<HostRef>(argument)) {
        loaded.host_word = word;
      } else {
        loaded.words[word] = std::get<Index>(argument);
      }
    }
    if (loaded.words.size() > kMaxArgumentWords) {
      fail(ErrorCode::unsupported,
           "so many tensors of so many axes pass a kernel's limit of {} arguments",
           kMaxArgumentWords);
    }
    loaded.word_count = loaded.words.size();
    loaded.words.resize(round_up(loaded.word_count, kWordGroup));
    steps_.emplace_back(std::move(loaded));
  }
  const auto* lone = steps_.size() == 1 ? std::get_if<LoadedLaunch>(steps_.data()) : nullptr;
  is_plain_launch_ = lone != nullptr && lone->kernel && lone->maps.empty() && !lone->host_word &&
                     scratch_bytes_ == 0 && signature_->crossing_outputs.empty();
}

void* Executable::checked_scratch(Workspace workspace, std::span<const Tensor> tensors) const {
  if (workspace.data == nullptr) {
    refuse("the workspace has {} bytes, but its pointer is null", workspace.bytes);
  }
  if (workspace.bytes < workspace_bytes()) {
    if (excuses_small_workspaces_) return nullptr;
    refuse("the workspace has {} bytes, but this call needs {}", workspace.bytes,
           workspace_bytes());
  }
  if (scratch_bytes_ == 0) return nullptr;
  const auto given = reinterpret_cast<std::uintptr_t>(workspace.data);
  const std::uintptr_t aligned = (given + kScratchAlignment - 1) & ~(kScratchAlignment - 1);
  const Footprint used{aligned, aligned, aligned + scratch_bytes_};
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (overlap_class(used, Footprint::of(tensors[i])) != OverlapClass::apart) {
      refuse("the workspace overlaps {}", signature_->roles[i].name);
    }
  }
  return reinterpret_cast<void*>(aligned);
}

void Executable::run(OpView op, std::span<const Tensor> tensors, void* stream,
                     Workspace workspace) const {
  signature_->check_addresses(tensors, Signature::Nulls::refused);
  run_checked(op, tensors, stream, workspace);
}

void Executable::run_checked(const OpView& op, std::span<const Tensor> tensors, void* stream,
                             const Workspace& workspace) const {
  if (!is_plain_launch_ || workspace.bytes != 0) return run_steps(op, tensors, stream, workspace);
  const LoadedLaunch& launch = *std::get_if<LoadedLaunch>(steps_.data());
  std::uint64_t words[kMaxArgumentWords];
  bind(launch, op, tensors, nullptr, words);
  backend_->launch(*launch.kernel, launch.geometry, {words, launch.word_count}, stream);
}

[[gnu::noinline]] void Executable::run_steps(const OpView& op, std::span<const Tensor> tensors,
                                             void* stream, const Workspace& workspace) const {
  // Whether outputs that cross share a byte depends on their distance, which no plan fixes.
  if (!signature_->crossing_outputs.empty()) [[unlikely]] {
    signature_->check_addresses(tensors, Signature::Nulls::refused);
  }
  const bool has_workspace = workspace.data != nullptr || workspace.bytes != 0;
  void* const scratch = has_workspace ? checked_scratch(workspace, tensors) : nullptr;
  if (steps_.empty()) return;
  backend_->submit(Steps([&](Queue& queue) { enqueue(queue, op, tensors, scratch); }), stream);
}

double Executable::time(OpView op, std::span<const Tensor> tensors, int repeats,
                        void* stream) const {
  signature_->check_addresses(tensors, Signature::Nulls::refused);
  return backend_->time(Steps([&](Queue& queue) { enqueue(queue, op, tensors, nullptr); }), repeats,
                        stream);
}

void freeze_scalars(Program& program, const Family& family, OpView op) {
  for (Step& step : program.steps) {
    const std::span<Argument> arguments = arguments_of(step);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const auto* scalar = std::get_if<ScalarRef>(&arguments[i]);
      if (scalar == nullptr) continue;
      const DType dtype = scalar->dtype;
      std::uint64_t words[2] = {};
      store_scalar(words, std::get<Scalar>(op.fields[field_index(family, scalar->field)]), dtype);
      arguments[i] = static_cast<Index>(words[0]);
      if (dtype == DType::c128) arguments[i + 1] = static_cast<Index>(words[1]);
    }
  }
}

}  // namespace accy
