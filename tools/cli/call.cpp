#include "tools/cli/call.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/dispatch/prepared.hpp"
#include "runtime/workload/text.hpp"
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

// The inputs are open already, and a pipe can be opened only once.
CallArguments with_specs(CallArguments call, std::span<const Input> inputs,
                         const std::optional<Input>& initial) {
  for (std::size_t i = 0; i < inputs.size(); ++i) call.inputs[i] = spec_of(inputs[i].layout());
  if (initial) call.initial = spec_of(initial->layout());
  replace_files_with_specs(call);
  return call;
}

}  // namespace

OpCall::OpCall(const Arguments& arguments)
    : arguments_(arguments),
      dispatcher_(make_dispatcher()),
      inputs_(arguments.inputs.begin(), arguments.inputs.end()),
      initial_(arguments.initial),
      device_(device_for(arguments)),
      target_(device_ ? Target(context().backend(*device_))
                      : Target(architecture_named(arguments.architectures[0], arguments.device))),
      signature_(signature_of(with_specs(arguments, inputs_, initial_), target_.info)) {}

std::string OpCall::place() const {
  return device_ ? to_string(*device_) : std::string(target_.info.target);
}

bool OpCall::is_updated_output(std::size_t operand) const {
  return signature_.roles[operand].name == signature_.family->info().updated_output;
}

bool OpCall::reads_zeros() const {
  return !initial_ && !signature_.family->info().updated_output.empty() &&
         std::ranges::count(signature_.roles, Role::Access::update, &Role::access) > 0;
}

PlannedCall OpCall::plan(Goal goal, const std::string& kernel) {
  const bool deterministic = arguments_.deterministic;
  if (goal == Goal::load) {
    return dispatcher_->plan_and_load(signature_, target_, {kernel, "", deterministic}).call;
  }
  return plan_checked(context(), signature_, target_, {kernel, "", deterministic}, goal);
}

Choice OpCall::run() {
  const OpView op = arguments_.op.view();
  const std::span<const Tensor> tensors = load_tensors();
  const RunOptions options{.kernel = arguments_.kernel, .deterministic = arguments_.deterministic};
  Choice choice;
  const auto launch = [&](const Executable& executable) {
    executable.run(op, tensors);
    choice = executable.choice();
  };
  if (!signature_.overlapped_inputs.empty()) {
    // These tensors are apart, so only the signature says that an application's would overlap.
    launch(Executable(plan(Goal::load), target_));
  } else if (arguments_.prepared) {
    const auto prepared = detail::Prepared::make(dispatcher_, op, tensors, options);
    prepared->run(tensors, {});
    choice = prepared->explanation().choice;
  } else {
    dispatcher_->with_plan(op, tensors, {options.kernel, "", options.deterministic}, options,
                           launch);
  }
  target_.backend->synchronize(target_.stream);
  target_.backend->report_refusal(target_.stream);
  return choice;
}

std::shared_ptr<void> OpCall::host_memory(const Layout& layout) {
  return context().backend(cpu())->allocate(layout.reach().bytes());
}

std::shared_ptr<void> OpCall::device_memory(const Operand& operand) {
  const Reach reach = operand.reach();
  Index gap = 0;
  if (!arguments_.alignments.empty() && reach.bytes() != 0) {
    // Element (0, ..., 0) is aligned to that, and to no more.
    const Index alignment = std::max<Index>(operand.alignment, alignment_of(operand.dtype));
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
      const std::shared_ptr<void> initial = initial_bytes(i);
      if (signature_.roles[i].constrained && !signature_.writes_nothing()) {
        signature_.family->check_data(signature_.op.view(), signature_.layouts(), i,
                                      place_in(initial, layout));
      }
      memory_.push_back(device_memory(layout));
      backend.upload(memory_[i].get(), initial.get(), bytes, target_.stream);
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
