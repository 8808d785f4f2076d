#include "tools/cli/call.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/deployment/workload.hpp"
#include "runtime/placement.hpp"
#include "tools/cli/environment.hpp"

namespace accy::cli {
namespace {

// Memory holds a layout's reach, so with negative strides element (0, ..., 0) is not at its start.
Tensor place_in(const std::shared_ptr<void>& memory, const Layout& layout, Device device = cpu()) {
  return layout.at(static_cast<std::byte*>(memory.get()) - layout.reach().begin, device);
}

std::optional<Device> device_for(const Arguments& arguments) {
  if (arguments.architectures.size() > 1) refuse("this takes only one --arch");
  if (!arguments.architectures.empty()) return std::nullopt;
  return arguments.device ? arguments.device : default_device();
}

std::vector<Layout> layouts_of(const CallArguments& call, std::span<const Input> inputs,
                               const std::optional<Input>& initial) {
  const Family& family = *call.family;
  const OpView op = call.op.view();
  std::vector<Layout> all;
  all.reserve(inputs.size());
  for (const Input& input : inputs) all.push_back(input.layout());
  for (const std::string& spec : call.output_specs) all.push_back(Input(spec).layout());
  const bool implied = call.output_specs.empty();
  if (implied) {
    for (Layout& output : family.outputs(op, all, call.dtype)) all.push_back(std::move(output));
  } else if (call.dtype) {
    refuse("--out gives the result's type, so there can be no --dtype");
  }
  const std::vector<Role> roles = family.roles(op, all.size());
  const auto outputs = std::ranges::count_if(roles, &Role::is_output);
  if (outputs != std::ssize(all) - std::ssize(inputs)) {
    refuse("needs one --out for each output, but has {} for {}", call.output_specs.size(), outputs);
  }
  if (!initial) return all;

  // The initial value lends the output its strides, and has a say in its type.
  const std::string_view name = family.info().updated_output;
  Layout& output = all.at(std::ranges::find(roles, name, &Role::name) - roles.begin());
  const Layout& given = initial->layout();
  if (given.shape != output.shape) {
    refuse("--{} is {}, but the result's shape is {}", name, given, output.shape);
  }
  const DType dtype = call.dtype.value_or(promoted_type(output.dtype, given.dtype));
  if (implied) output = Layout::of(view(nullptr, dtype, given.shape, given.strides));
  return all;
}

int operand_named(const Signature& signature, std::string_view flag, const std::string& name,
                  bool output) {
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(signature.roles); ++i) {
    if (signature.roles[i].is_output() != output) continue;
    if (lowered(signature.roles[i].name) == name) return i;
    names.push_back(signature.roles[i].name);
  }
  refuse("{}: {} is none of {}", flag, in_quotes(name), joined(names));
}

void align_operands(Signature& signature, const Dims& alignments, const DeviceInfo& device) {
  if (!alignments.empty() && alignments.size() != signature.operands.size()) {
    refuse("--align has {} numbers for {} tensors", alignments.size(), signature.operands.size());
  }
  for (std::size_t i = 0; i < signature.operands.size(); ++i) {
    Operand& operand = signature.operands[i];
    operand.alignment = implied_alignment(operand, device);
    if (alignments.empty()) continue;
    if (alignments[i] < 1 || !std::has_single_bit(std::uint64_t(alignments[i]))) {
      refuse("--align: {} is not a power of two", alignments[i]);
    }
    // The pointer of a tensor that is empty or unused may be anything.
    if (alignments[i] < bytes_of(operand.dtype) && operand.size() != 0 &&
        signature.roles[i].access != Role::Access::unused) {
      refuse("--align: {} is less than an element of {}", alignments[i], operand.name);
    }
    operand.alignment = alignment_class(alignments[i], operand.dtype, device.useful_alignment);
  }
}

Signature signature_with(const CallArguments& call, std::span<const Input> inputs,
                         const std::optional<Input>& initial, const DeviceInfo& device) {
  for (const auto& [field, letter] : call.lettered_fields) {
    refuse("{}: \"{}\" is not a 64-bit integer", flag_for(call.family->info().fields[field].name),
           letter);
  }
  Signature signature = Signature::of_layouts(*call.family, call.op.view(),
                                              layouts_of(call, inputs, initial), device);
  signature.exact_sizes = call.prepared;
  align_operands(signature, call.alignments, device);
  for (const std::string& item : call.in_place) {
    const std::string name = item.substr(0, item.find('='));
    const int output = operand_named(signature, "--in-place", name, true);
    int input = signature.roles[output].in_place_of;
    if (input == Role::kAnyInput) input = 0;
    if (name != item) {
      input = operand_named(signature, "--in-place", item.substr(name.size() + 1), false);
    }
    if (input < 0 || !signature.roles[output].may_overwrite(input)) {
      refuse("--in-place: {} is never in place; see --overlapped", in_quotes(item));
    }
    if (signature.operands[input].alignment != signature.operands[output].alignment ||
        !signature.try_in_place(input, output)) {
      refuse("--in-place: {} needs the type, layout and alignment of {}", name,
             signature.roles[input].name);
    }
  }
  for (const std::string& name : call.twins) {
    const int input = operand_named(signature, "--twin", name, false);
    if (!signature.could_be_twin(input))
      refuse("--twin: {} has no twin of its type and span", name);
    signature.operands[input].twin_of = signature.roles[input].twin_of;
  }
  std::vector<int>& endangered = signature.endangered_inputs;
  for (const std::string& name : call.overlapped) {
    const int input = operand_named(signature, "--overlapped", name, false);
    if (std::ranges::count(endangered, input) == 0) endangered.push_back(input);
  }
  return signature;
}

}  // namespace

Signature signature_of(const CallArguments& call, const DeviceInfo& device) {
  return signature_with(call, std::vector<Input>(call.inputs.begin(), call.inputs.end()),
                        std::optional<Input>(call.initial), device);
}

OpCall::OpCall(const Arguments& arguments)
    : arguments_(arguments),
      planner_(make_planner()),
      inputs_(arguments.inputs.begin(), arguments.inputs.end()),
      initial_(arguments.initial),
      device_(device_for(arguments)),
      target_(device_ ? Target(planner_->backend(*device_))
                      : Target(architecture_named(arguments.architectures[0], arguments.device))),
      signature_(signature_with(arguments, inputs_, initial_, target_.info)) {}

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
  return {signature_, planned.program, target_, planned.kernels};
}

std::shared_ptr<void> OpCall::host_memory(const Layout& layout) {
  return planner_->backend(cpu())->allocate(layout.reach().bytes());
}

std::shared_ptr<void> OpCall::device_memory(const Operand& operand) {
  const Reach reach = operand.reach();
  Index gap = 0;
  if (!arguments_.alignments.empty() && reach.bytes() != 0) {
    // Element (0, ..., 0) is aligned to that, and to no more.
    const Index alignment = std::max<Index>(operand.alignment, bytes_of(operand.dtype));
    gap = round_up(-reach.begin, kScratchAlignment) + alignment + reach.begin;
  }
  std::shared_ptr<void> block = target_.backend->allocate(gap + reach.bytes());
  return {block, static_cast<std::byte*>(block.get()) + gap};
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
    views.reserve(signature_.operands.size());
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
  if (given) copy_on_host(place_in(read(*initial_), initial_->layout()), place_in(bytes, layout));
  return bytes;
}

std::span<const Tensor> OpCall::load_tensors() {
  Backend& backend = *target_.backend;
  for (std::size_t i = 0; i < signature_.operands.size(); ++i) {
    const Operand& layout = signature_.operands[i];
    const Index bytes = layout.reach().bytes();
    // An op may leave a part of its updated output as it was.
    const bool unread = signature_.roles[i].access == Role::Access::write && !is_updated_output(i);
    if (const int same = std::max(layout.in_place_of, layout.twin_of); same >= 0) {
      memory_.push_back(memory_[same]);
    } else if (unread || bytes == 0) {
      memory_.push_back(device_memory(layout));
    } else if (target_.info.is_cuda() || !arguments_.alignments.empty()) {
      memory_.push_back(device_memory(layout));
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
  copy_on_host(place_in(bytes, layout), place_in(rows, row_major));
  return rows;
}

}  // namespace accy::cli
