#include "runtime/workload/call.hpp"

#include <algorithm>
#include <bit>

#include "runtime/call/placement.hpp"
#include "runtime/workload/text.hpp"
#include "runtime/workload/values.hpp"

namespace accy {
namespace {

std::vector<Layout> layouts_of(const CallArguments& call) {
  const Family& family = *call.family;
  const OpView op = call.op.view();
  std::vector<Layout> all;
  all.reserve(call.inputs.size());
  for (const std::string& spec : call.inputs) all.push_back(parse_spec(spec));
  for (const std::string& spec : call.output_specs) all.push_back(parse_spec(spec));
  const bool implied = call.output_specs.empty();
  if (needs_initial_out(family.info())) {
    if (!call.initial) refuse("needs --out, the tensor to update");
    all.push_back(parse_spec(*call.initial));
  } else if (implied) {
    for (Layout& output : infer_outputs(family, op, all, call.dtype))
      all.push_back(std::move(output));
  } else if (call.dtype) {
    refuse("--out gives the result's type, so there can be no --dtype");
  }
  const std::vector<Role> roles = family.roles(op, all.size());
  const auto outputs = std::ranges::count_if(roles, &Role::is_output);
  if (outputs != std::ssize(all) - std::ssize(call.inputs)) {
    refuse("needs one --out for each output, but has {} for {}", call.output_specs.size(), outputs);
  }
  if (!call.initial) return all;

  // The initial value lends the output its strides, and has a say in its type.
  const std::string_view name = family.info().updated_output;
  Layout& output = all.at(std::ranges::find(roles, name, &Role::name) - roles.begin());
  const Layout given = parse_spec(*call.initial);
  if (is_quantized(given.dtype))
    refuse("--{} is {}, but an output cannot be quantised", name, given);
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
    if (alignments[i] < alignment_of(operand.dtype) && operand.size() != 0 &&
        signature.roles[i].access != Role::Access::unused) {
      refuse("--align: {} is less than an element of {}", alignments[i], operand.name);
    }
    operand.alignment = alignment_class(alignments[i], operand.dtype, device.useful_alignment);
  }
}

}  // namespace

Signature signature_of(const CallArguments& call, const DeviceInfo& device) {
  for (const auto& [field, letter] : call.lettered_fields) {
    refuse("{}: \"{}\" is not a 64-bit integer", flag_for(call.family->info().fields[field].name),
           letter);
  }
  Signature signature =
      Signature::of_layouts(*call.family, call.op.view(), layouts_of(call), device);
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
  std::vector<int>& overlapped = signature.overlapped_inputs;
  for (const std::string& name : call.overlapped) {
    const int input = operand_named(signature, "--overlapped", name, false);
    if (std::ranges::count(overlapped, input) == 0) overlapped.push_back(input);
  }
  return signature;
}

}  // namespace accy
