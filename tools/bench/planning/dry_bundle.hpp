// What a bundle would do at other sizes, found without compiling it.
#pragma once

#include <cmath>

#include "runtime/call/placement.hpp"
#include "runtime/deployment/pack.hpp"
#include "runtime/tuning/check.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/text.hpp"

namespace accy::bench {

// A runtime that has no compiler and no cache, but a line's default bundle with a byte in place of
// each kernel's code.
class DryBundle {
 public:
  DryBundle(const CallArguments& line, const Target& target) {
    Context packer(without_cache(true));
    Progress unseen;
    PackingList list = list_kernels(packer, {{{{"", line}, "", target}}, {}}, {}, unseen);
    for (const auto& [text, source] : list.by_target.at(target.info.target).sources) {
      list.bundle.kernels[packer.library.stamp(source, target.info).text()] = "?";
      kernels_.push_back(text);
    }
    deployed_.library.add_bundle("dry", list.bundle);
  }

  // The text of each.
  const std::vector<std::string>& kernels() const { return kernels_; }

  // With the kernels that loading would find. Throws `missing_kernel` as that would.
  PlannedCall plan(const Signature& call, const DeviceInfo& device, Policy policy = {}) {
    return plan_checked(deployed_, call, Target(device), std::move(policy), Goal::explain);
  }

 private:
  static Config without_cache(bool jit) {
    return {.cache_dir = "off", .tune = Tune::off, .jit = jit, .log_level = LogLevel::off};
  }

  Context deployed_{without_cache(false)};
  std::vector<std::string> kernels_;
};

// The call at sizes whose logarithms are uniform, with that chance of each being 0. Half of the
// calls have round sizes and aligned tensors, as applications favour. Packing draws in another way.
inline Signature call_at_random(const Outline& outline, const DeviceInfo& device, Random& random,
                                Index most_elements, double chance_of_zero = 0) {
  const double most_bits = std::log2(double(most_elements));
  const double bits = std::min(most_bits, 1.8 * most_bits / double(outline.labels.size()));
  while (true) {
    const bool is_round = random.chance(0.5);
    std::vector<Index> extents;
    for (const Outline::Label& label : outline.labels) {
      auto extent = Index(std::exp2(bits * random.unit()));
      if (is_round && extent > 16) extent = round_up(extent, 16);
      extents.push_back(random.chance(chance_of_zero) ? 0 : round_up(extent, label.multiple));
    }
    std::optional<Signature> call = outline.at(extents, device);
    const auto is_large = [&](const Operand& each) { return each.size() > most_elements; };
    if (!call || std::ranges::any_of(call->operands, is_large)) continue;
    for (Operand& operand : call->operands) {
      const int same = std::max(operand.in_place_of, operand.twin_of);
      const Index address = is_round ? 0 : random.between(0, 15) * alignment_of(operand.dtype);
      operand.alignment = same >= 0
                              ? call->operands[same].alignment
                              : alignment_class(address, operand.dtype, device.useful_alignment);
    }
    return std::move(*call);
  }
}

// The calls in a workload's text.
inline std::vector<CallArguments> calls_of(std::string_view workload) {
  std::vector<CallArguments> calls;
  for (const std::string_view line : workload_lines(workload)) {
    if (const auto words = split_words(line); !words.empty()) calls.push_back(parse_call(words));
  }
  return calls;
}

}  // namespace accy::bench
