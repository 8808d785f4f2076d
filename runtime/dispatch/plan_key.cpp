#include "runtime/dispatch/plan_key.hpp"

#include <algorithm>
#include <bit>

#include "support/float_mode.hpp"

namespace accy {
namespace {

// The usual values are told by their bits, which the caller's floating-point mode cannot affect.
[[gnu::always_inline]] inline Index class_in_any_mode(const Scalar& value) {
  const bool floating = value.kind() == Scalar::Kind::floating;
  const Index bits = floating ? std::bit_cast<Index>(value.as<double>()) : value.as<Index>();
  if (std::bit_cast<Index>(value.imag()) == 0) {
    if (bits == 0) return Index(ScalarClass::zero);
    if (bits == (floating ? std::bit_cast<Index>(1.0) : 1)) return Index(ScalarClass::one);
  }
  const DefaultFloatMode mode;
  return Index(classify(value));
}

[[gnu::always_inline]] inline bool same_field(const FieldValue& kept, const FieldValue& given) {
  if (const auto* scalar = std::get_if<Scalar>(&given)) {
    const auto* kept_class = std::get_if<Index>(&kept);
    return kept_class != nullptr && *kept_class == class_in_any_mode(*scalar);
  }
  if (const auto* text = std::get_if<std::string_view>(&given)) {
    return std::get<std::string_view>(kept) == *text;
  }
  if (const auto* flag = std::get_if<bool>(&given)) return std::get<bool>(kept) == *flag;
  if (const auto* integer = std::get_if<Index>(&given)) return std::get<Index>(kept) == *integer;
  if (std::holds_alternative<std::monostate>(given)) return kept.index() == given.index();
  return std::ranges::equal(std::get<Integers>(kept), std::get<Integers>(given));
}

}  // namespace

std::uint64_t Invocation::hash() const {
  std::uint64_t hash = runtime;
  const auto mix = [&](std::uint64_t word) { hash = (hash + word) * 0x9e3779b97f4a7c15; };
  const auto mix_text = [&](std::string_view text) {
    if (!text.empty()) mix(std::hash<std::string_view>()(text));
  };
  mix(op.name.size() << 1 | std::uint64_t{policy.deterministic});
  mix_text(policy.pinned);
  mix_text(policy.preferred);
  for (const ActivePin& pin : pins) mix_text(pin.kernel);
  for (const FieldValue& field : op.fields) {
    if (const auto* scalar = std::get_if<Scalar>(&field)) {
      mix(class_in_any_mode(*scalar));
    } else if (const auto* text = std::get_if<std::string_view>(&field)) {
      mix_text(*text);
    } else if (const auto* flag = std::get_if<bool>(&field)) {
      mix(std::uint64_t{*flag});
    } else if (const auto* integer = std::get_if<Index>(&field)) {
      mix(*integer);
    } else if (const auto* list = std::get_if<Integers>(&field)) {
      for (const Index item : *list) mix(item + 1);
    }
  }
  for (const Tensor& tensor : tensors) {
    mix(static_cast<std::uint64_t>(tensor.device().index()) << 8 |
        static_cast<std::uint64_t>(tensor.dtype()));
    const Index* stride = tensor.strides().data();
    for (const Index size : tensor.shape()) {
      mix(size + std::rotl(static_cast<std::uint64_t>(*stride++), 28));
    }
  }
  return hash ^ hash >> 40;
}

PlanKey::PlanKey(const Invocation& call, const Signature& signature, int useful_alignment)
    : runtime_(call.runtime),
      hash_(call.hash()),
      name_(signature.family->info().name),
      op_(signature.op),
      policy_{std::string(call.policy.pinned),
              std::string(call.policy.preferred),
              call.policy.deterministic,
              {call.pins.begin(), call.pins.end()}},
      tensors_(signature, call.tensors, TensorPattern::Alignment::exact, useful_alignment) {
  for (std::size_t field = 0; field < call.op.fields.size(); ++field) {
    if (const auto* scalar = std::get_if<Scalar>(&call.op.fields[field])) {
      op_.set(field, class_in_any_mode(*scalar));
    }
  }
}

bool PlanKey::matches(const Invocation& call) const {
  const std::span<const FieldValue> fields = op_.view().fields;
  if (call.runtime != runtime_ || call.op.name != name_ || call.op.fields.size() != fields.size() ||
      call.policy.pinned != policy_.pinned || call.policy.preferred != policy_.preferred ||
      call.policy.deterministic != policy_.deterministic) {
    return false;
  }
  for (std::size_t field = 0; field < fields.size(); ++field) {
    if (!same_field(fields[field], call.op.fields[field])) return false;
  }
  return std::ranges::equal(call.pins, policy_.scoped_pins, std::equal_to<FamilyPin>()) &&
         tensors_.matches(call.tensors);
}

}  // namespace accy
