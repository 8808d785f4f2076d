#include "runtime/plan/analysis.hpp"

#include <algorithm>

namespace accy {
namespace {

// Resources differ between MIG slices, CPU quotas and models of one architecture.
DeviceInfo with_nominal_resources(DeviceInfo device) {
  const bool cuda = device.is_cuda();
  device.units = cuda ? 64 : 8;
  device.clock_ghz = cuda ? 1.5 : 3;
  device.memory_gbps = cuda ? 1000 : 50;
  device.unit_memory_gbps = 12;
  device.launch_ns = 5000;
  device.last_level_cache_bytes = Index{32} << 20;
  device.cpu.l1_bytes = Index{32} << 10;
  device.cpu.l2_bytes = Index{1} << 20;
  return device;
}

std::vector<Operand> least_aligned(std::vector<Operand> operands) {
  for (Operand& operand : operands) operand.alignment = alignment_of(operand.dtype);
  return operands;
}

}  // namespace

std::string_view to_string(Generality generality) {
  constexpr std::string_view kWords[] = {"", " in its form for any size",
                                         " in its form for any size and alignment"};
  return kWords[static_cast<int>(generality)];
}

Analysis::Analysis(const Signature& signature, const DeviceInfo& device)
    : Analysis(signature, Request{signature.op.view(), signature.operands, device,
                                  signature.exact_sizes, signature.terms}) {}

Analysis::Analysis(const Signature& signature, Request request)
    : signature_(&signature), request_(std::move(request)) {
  for (const int input : signature.overlapped_inputs) {
    request_.stage(input, signature.operands[input].packed());
  }
  problem_ = signature.family->analyze(request_);
  if (const CudaRates& rates = device().cuda.rates; !rates.efficiencies.empty()) {
    for (Candidate& candidate : problem_.candidates) {
      candidate.predicted_ns = rates.at_efficiency(
          candidate.predicted_ns, rates.efficiency(signature.family->info().name, candidate.name));
    }
  }
  key_ = TuningKey::of(device(), signature.family->info(), problem_.key);
}

Analysis Analysis::normalized(const Signature& signature, const DeviceInfo& device) {
  Analysis analysis(signature, Request{.op = signature.op.view(),
                                       .operands = least_aligned(signature.operands),
                                       .device = with_nominal_resources(device),
                                       .terms = signature.terms});
  for (Candidate& candidate : analysis.problem_.candidates) {
    if (!candidate.reproducible) candidate.unfit = "its last bits can differ between runs";
    if (candidate.external) candidate.unfit = "only a pin or the tuner may choose it";
    if (candidate.needs_check) candidate.unfit = "whether it may run depends on a check";
  }
  return analysis;
}

Analysis Analysis::generalized(Generality generality) const {
  if (generality == Generality::none) return *this;
  Request request{.op = signature_->op.view(),
                  .operands = signature_->operands,
                  .device = device(),
                  .terms = signature_->terms};
  request.device.any_size = true;
  if (generality == Generality::any_size_and_alignment) {
    request.operands = least_aligned(std::move(request.operands));
  }
  return {*signature_, std::move(request)};
}

const Candidate* Analysis::find(std::string_view name) const {
  const auto found = std::ranges::find(problem_.candidates, name, &Candidate::name);
  return found != problem_.candidates.end() ? &*found : nullptr;
}

std::vector<const Candidate*> Analysis::ranked() const {
  std::vector<const Candidate*> fitting;
  for (const Candidate& candidate : problem_.candidates) {
    if (candidate.unfit.empty()) fitting.push_back(&candidate);
  }
  std::ranges::stable_sort(fitting, {}, &Candidate::predicted_ns);
  return fitting;
}

const Candidate& Analysis::predicted_best() const {
  const Candidate* best = nullptr;
  for (const Candidate& candidate : problem_.candidates) {
    if (!candidate.unfit.empty() || candidate.external) continue;
    if (best == nullptr || candidate.predicted_ns < best->predicted_ns) best = &candidate;
  }
  if (best == nullptr) {
    fail(ErrorCode::missing_kernel, "no kernel is left that may be chosen without a pin");
  }
  return *best;
}

void Analysis::rule_out(std::string_view name, std::string reason) {
  const auto found = std::ranges::find(problem_.candidates, name, &Candidate::name);
  if (found != problem_.candidates.end() && found->unfit.empty()) found->unfit = std::move(reason);
  ruled_out_.emplace_back(name);
}

bool Analysis::is_ruled_out(std::string_view name) const {
  return std::ranges::find(ruled_out_, name) != ruled_out_.end();
}

Analysis Analysis::without_checked_kernels() const {
  Analysis rest = *this;
  for (const Candidate& candidate : candidates()) {
    if (candidate.needs_check) rest.rule_out(candidate.name, "it may fail its check");
  }
  return rest;
}

}  // namespace accy
