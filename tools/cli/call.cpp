#include "tools/cli/call.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/placement.hpp"
#include "tools/cli/environment.hpp"

namespace accy::cli {
namespace {

// Whether every value of `narrow` is one of `wide`, where f64 counts as holding everything.
bool holds(DType wide, DType narrow) {
  if (wide == narrow || wide == DType::f64 || narrow == DType::boolean) return true;
  if (size_of(wide) <= size_of(narrow)) return false;
  if (is_floating(wide)) return true;
  return is_unsigned_integer(narrow) || (is_signed_integer(narrow) && is_signed_integer(wide));
}

// The type of NumPy's `a + b`.
DType promoted(DType a, DType b) {
  if (holds(a, b)) return a;
  if (holds(b, a)) return b;
  return *std::ranges::find_if(kAllTypes, [&](DType t) { return holds(t, a) && holds(t, b); });
}

// Memory holds a layout's reach, so with negative strides element (0, ..., 0) is not at its start.
Tensor place_in(const std::shared_ptr<void>& memory, const Layout& layout, Device device = cpu()) {
  return layout.at(static_cast<std::byte*>(memory.get()) - layout.reach().begin, device);
}

// A plain loop, so that a GPU's call does not need the CPU's compiler.
void assign(const Tensor& from, const Tensor& to) {
  for_each_index(to.shape(), [&](const Dims& index) {
    if (from.dtype() == to.dtype()) {
      std::memcpy(element_at(to, index), element_at(from, index), size_of(to.dtype()));
    } else {
      store(element_at(to, index), to.dtype(), load(element_at(from, index), from.dtype()));
    }
  });
}

std::optional<Device> device_for(const Arguments& arguments) {
  if (!arguments.architecture) return arguments.device ? arguments.device : default_device();
  const Device::Kind kind = describe_architecture(*arguments.architecture).kind;
  if (arguments.device && arguments.device->kind() != kind) {
    refuse("--arch {} is not an architecture of --device {}", in_quotes(*arguments.architecture),
           *arguments.device);
  }
  return std::nullopt;
}

}  // namespace

OpCall::OpCall(const Arguments& arguments)
    : arguments_(arguments),
      planner_(make_planner()),
      inputs_(arguments.inputs.begin(), arguments.inputs.end()),
      initial_(arguments.initial),
      device_(device_for(arguments)),
      target_(device_ ? Target(planner_->backend(*device_))
                      : Target(describe_architecture(*arguments.architecture))),
      signature_(
          Signature::of_layouts(*arguments.family, arguments.op.view(), layouts(), target_.info)) {
  for (Operand& operand : signature_.operands) {
    operand.alignment =
        alignment_class(-operand.reach().begin, operand.dtype, target_.info.useful_alignment);
  }
}

std::vector<Layout> OpCall::layouts() {
  const Family& family = *arguments_.family;
  const OpView op = arguments_.op.view();
  std::vector<Layout> all;
  all.reserve(inputs_.size());
  for (const Input& input : inputs_) all.push_back(input.layout());
  for (Layout& output : family.outputs(op, all, arguments_.dtype)) all.push_back(std::move(output));
  if (!initial_) return all;

  // The initial value lends the output its strides, and has a say in its type.
  const std::string_view name = family.info().updated_output;
  const std::vector<Role> roles = family.roles(op, all.size());
  Layout& output = all.at(std::ranges::find(roles, name, &Role::name) - roles.begin());
  const Layout& given = initial_->layout();
  if (given.shape != output.shape) {
    refuse("--{} is {}, but the result's shape is {}", name, given, output.shape);
  }
  const DType dtype = arguments_.dtype.value_or(promoted(output.dtype, given.dtype));
  output = Layout::of(view(nullptr, dtype, given.shape, given.strides));
  return all;
}

std::string OpCall::place() const { return device_ ? to_string(*device_) : target_.info.target; }

bool OpCall::is_updated_output(std::size_t operand) const {
  return signature_.roles[operand].name == signature_.family->info().updated_output;
}

bool OpCall::reads_zeros() const {
  return !initial_ && !signature_.family->info().updated_output.empty() &&
         std::ranges::count(signature_.roles, Role::Access::update, &Role::access) > 0;
}

Planned OpCall::plan(Goal goal) { return plan(goal, arguments_.kernel); }

Planned OpCall::plan(Goal goal, std::string_view kernel) {
  return planner_->plan(signature_, target_,
                        {.kernel = kernel, .deterministic = arguments_.deterministic}, goal);
}

Executable OpCall::link(const Planned& planned) {
  return {signature_, planned.program, target_, planner_->library()};
}

std::shared_ptr<void> OpCall::host_memory(const Layout& layout) {
  return planner_->backend(cpu())->allocate(layout.reach().bytes());
}

std::shared_ptr<void> OpCall::initial_bytes(std::size_t operand) {
  const Layout& layout = signature_.operands[operand];
  const auto read = [&](Input& input) {
    std::shared_ptr<void> bytes = host_memory(input.layout());
    input.read(static_cast<std::byte*>(bytes.get()), Random(arguments_.seed).bits() + operand);
    return bytes;
  };
  if (signature_.roles[operand].constrained && !inputs_[operand].is_file()) {
    // Only the family knows which values are valid, and it fills all its inputs at once.
    std::vector<std::shared_ptr<void>> blocks;
    std::vector<Tensor> views;
    for (const Layout& other : signature_.operands) {
      views.push_back(place_in(blocks.emplace_back(host_memory(other)), other));
    }
    Random random(arguments_.seed);
    signature_.family->fill(signature_.op.view(), views, random);
    return blocks[operand];
  }
  if (operand < inputs_.size()) return read(inputs_[operand]);
  const bool given = initial_ && is_updated_output(operand);
  if (given && initial_->layout() == layout) return read(*initial_);

  std::shared_ptr<void> bytes = host_memory(layout);
  if (bytes) std::memset(bytes.get(), 0, layout.reach().bytes());
  if (given) assign(place_in(read(*initial_), initial_->layout()), place_in(bytes, layout));
  return bytes;
}

std::span<const Tensor> OpCall::load_tensors() {
  Backend& backend = *target_.backend;
  for (std::size_t i = 0; i < signature_.operands.size(); ++i) {
    const Layout& layout = signature_.operands[i];
    const Index bytes = layout.reach().bytes();
    // An op may leave a part of its updated output as it was.
    if ((signature_.roles[i].access == Role::Access::write && !is_updated_output(i)) ||
        bytes == 0) {
      memory_.push_back(backend.allocate(bytes));
    } else if (target_.info.is_cuda()) {
      memory_.push_back(backend.allocate(bytes));
      backend.upload(memory_[i].get(), initial_bytes(i).get(), bytes, target_.stream);
    } else {
      memory_.push_back(initial_bytes(i));
    }
    tensors_.push_back(place_in(memory_[i], layout, *device_));
  }
  return tensors_;
}

std::shared_ptr<void> OpCall::fetch_output(std::size_t output) {
  const Layout& layout = outputs()[output];
  std::shared_ptr<void> bytes = memory_.at(inputs_.size() + output);
  if (bytes && target_.info.is_cuda()) {
    const void* on_device = bytes.get();
    bytes = host_memory(layout);
    target_.backend->download(bytes.get(), on_device, layout.reach().bytes(), target_.stream);
  }
  const Layout row_major = Layout::row_major(layout.dtype, layout.shape);
  if (layout == row_major) return bytes;
  std::shared_ptr<void> rows = host_memory(row_major);
  assign(place_in(bytes, layout), place_in(rows, row_major));
  return rows;
}

}  // namespace accy::cli
