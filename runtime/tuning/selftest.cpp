#include "runtime/tuning/selftest.hpp"
#include "runtime/tuning/check.hpp"

#include <algorithm>
#include <map>

#include "runtime/tuning/trial.hpp"

namespace accy {
namespace {

// Drawing is cheap: only a call that some candidate still needs is run.
constexpr int kDrawsPerRun = 1000;
// An op may have a catalog for each kind of call. So many draws meet them all.
constexpr int kLeastDraws = 32;
constexpr std::size_t kReasonBytes = 400;

Signature draw_signature(const Family& family, const DeviceInfo& device, Random& random) {
  Sample sample = family.sample(device, random);
  std::vector<Layout>& layouts = sample.layouts;
  const std::vector<Role> roles = family.roles(sample.op.view(), layouts.size());
  const bool in_place = random.chance(0.3);
  const bool misaligned = random.chance(0.3);

  std::vector<std::pair<int, int>> shared;
  for (int i = 0; in_place && i < static_cast<int>(roles.size()); ++i) {
    const bool any = roles[i].in_place_of == Role::kAnyInput && i > 0;
    const int input = any ? static_cast<int>(random.between(0, i - 1)) : roles[i].in_place_of;
    if (input >= 0 && layouts[input].dtype == layouts[i].dtype &&
        layouts[input].shape == layouts[i].shape) {
      layouts[input] = layouts[i];
      shared.emplace_back(input, i);
    }
  }
  Signature signature = Signature::of_layouts(family, sample.op.view(), layouts, device);
  for (Operand& operand : signature.operands) {
    if (!misaligned) break;
    operand.alignment =
        std::min<int>(operand.alignment, alignment_of(operand.dtype) << random.between(0, 2));
  }
  for (const auto& [input, output] : shared) {
    signature.try_in_place(input, output);
    signature.operands[output].alignment = signature.operands[input].alignment;
  }
  for (int i = 0; i < static_cast<int>(roles.size()); ++i) {
    if (!signature.could_be_twin(i) || random.chance(0.5)) continue;
    signature.operands[i].twin_of = roles[i].twin_of;
    signature.operands[i].alignment = signature.operands[roles[i].twin_of].alignment;
  }
  return signature;
}

bool is_wanted(const std::string& kernel, const SelftestOptions& options) {
  if (!options.without.empty() && kernel.find(options.without) != std::string::npos) return false;
  return options.exact ? kernel == options.kernel
                       : kernel.find(options.kernel) != std::string::npos;
}

// What the device lacks may show only on a call that fits in every other way, so each different
// reason is kept. An empty one means that the candidate fits after all.
void add_reason(std::string& reasons, const std::string& reason) {
  if (reasons.empty() || reason.empty()) {
    reasons = reason;
  } else if (reasons.size() < kReasonBytes && reasons.find(reason) == std::string::npos) {
    reasons += "; " + reason;
  }
}

// The calls that a candidate has passed over.
struct PassedOver {
  int count = 0;
  double longest_ns = 0;

  bool takes(double predicted_ns, int wanted) {
    if (count == wanted) return predicted_ns >= longest_ns;
    ++count;
    longest_ns = std::max(longest_ns, predicted_ns);
    return false;
  }
};

// One call and its reference's result, on which kernels are tested in turn.
class TestCall {
 public:
  TestCall(Context& context, const Signature& signature, const Target& target, std::uint64_t seed)
      : context_(context),
        signature_(signature),
        target_(target),
        trial_(signature, target, seed),
        expected_(trial_.reference()) {}

  Verdict test(const std::string& kernel, int repeats) const {
    std::string fault;
    try {
      const Executable executable = load_checked(context_, signature_, target_, {.pinned = kernel});
      for (int repeat = 0; repeat < repeats && fault.empty(); ++repeat) {
        fault = trial_.difference(expected_, trial_.run(executable));
      }
    } catch (const Error& error) {
      // Nothing else could be tested after these.
      if (error.code() == ErrorCode::device_lost || error.code() == ErrorCode::unavailable) {
        fail(error.code(), "{} on {}: {}", kernel, to_string(signature_), error.what());
      }
      fault = error.what();
    }
    if (fault.empty()) return {.kernel = kernel, .passed = 1};
    Dims alignments;
    for (const Operand& operand : signature_.operands) alignments.push_back(operand.alignment);
    return {
        .kernel = kernel,
        .failure = formatted("{}, aligned to {}{}: {}", to_string(signature_), alignments,
                             target_.info.any_size ? to_string(Generality::any_size) : "", fault)};
  }

 private:
  Context& context_;
  const Signature& signature_;
  const Target& target_;
  Trial trial_;
  Trial::Images expected_;
};

}  // namespace

std::vector<Verdict> test_call(Context& context, const Signature& signature, const Target& target,
                               const std::vector<std::string>& kernels, std::uint64_t seed,
                               int repeats) {
  const TestCall call(context, signature, target, seed);
  std::vector<Verdict> verdicts;
  verdicts.reserve(kernels.size());
  for (const std::string& kernel : kernels) verdicts.push_back(call.test(kernel, repeats));
  return verdicts;
}

std::vector<Verdict> selftest(Context& context, const Family& family, const Target& target,
                              const SelftestOptions& options) {
  std::vector<Verdict> verdicts;
  const auto verdict_of = [&](const std::string& kernel) -> Verdict& {
    const auto found = std::ranges::find(verdicts, kernel, &Verdict::kernel);
    return found != verdicts.end() ? *found : verdicts.emplace_back(Verdict{kernel});
  };
  const auto settled = [&](const Verdict& verdict) {
    return verdict.passed >= options.runs || !verdict.failure.empty();
  };

  Random random(options.seed);
  std::map<std::string, PassedOver> passed_over;
  const Index draws = Index{kDrawsPerRun} * std::max(options.runs, 1);
  // A candidate that finds no long call then takes any.
  const Index choosy_draws = options.pass_over > 0 ? draws : 0;
  for (Index draw = 0; draw < choosy_draws + draws; ++draw) {
    Signature signature = draw_signature(family, target.info, random);
    const std::uint64_t data_seed = random.bits();
    signature.exact_sizes = data_seed % 4 == 0;  // as under `prepare`
    if (signature.writes_nothing()) continue;
    Target form = target;
    form.info.any_size = data_seed % 4 == 1;  // as in a bundle
    const Analysis analysis(signature, form.info);
    std::vector<std::string> kernels;
    for (const Candidate& candidate : analysis.candidates()) {
      if (!is_wanted(candidate.name, options)) continue;
      Verdict& verdict = verdict_of(candidate.name);
      if (options.runs == 0) verdict.unfit = "no run was asked for";
      if (settled(verdict)) continue;
      if (candidate.unfit.empty() &&
          (draw >= choosy_draws ||
           passed_over[candidate.name].takes(candidate.predicted_ns, options.pass_over))) {
        kernels.push_back(candidate.name);
      }
      if (verdict.passed == 0) add_reason(verdict.unfit, candidate.unfit);
    }
    if (!kernels.empty()) {
      const TestCall call(context, signature, form, data_seed);
      for (const std::string& kernel : kernels) {
        if (options.before_call) options.before_call(kernel, signature);
        const Verdict outcome = call.test(kernel, options.repeats);
        Verdict& verdict = verdict_of(kernel);
        verdict.passed += outcome.passed;
        verdict.failure = outcome.failure;
        if (options.on_verdict && settled(verdict)) options.on_verdict(verdict);
      }
    }
    if (draw >= kLeastDraws && std::ranges::all_of(verdicts, settled)) break;
  }
  for (const Verdict& verdict : verdicts) {
    if (options.on_verdict && (options.runs == 0 || !settled(verdict))) options.on_verdict(verdict);
  }
  return verdicts;
}

}  // namespace accy
