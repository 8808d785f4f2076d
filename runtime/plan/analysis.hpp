// What planning starts from: a call's tuning key, and its candidates with their predicted times.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/call/signature.hpp"
#include "runtime/tables/key.hpp"

namespace accy {

// A call as its family sees it on one device. It must not outlive the signature.
class Analysis {
 public:
  // The signature must have something to write.
  Analysis(const Signature& signature, const DeviceInfo& device);

  // With nothing left that `deterministic` must ignore: nominal resources, least alignment, and
  // only reproducible candidates.
  static Analysis normalized(const Signature& signature, const DeviceInfo& device);

  const Signature& signature() const { return *signature_; }
  const DeviceInfo& device() const { return request_.device; }
  const std::vector<Operand>& operands() const { return request_.operands; }
  const ProblemKey& problem_key() const { return problem_.key; }
  const TuningKey& key() const { return key_; }

  // In the family's fixed order, which ends in the last resort.
  const std::vector<Candidate>& candidates() const { return problem_.candidates; }
  const Candidate* find(std::string_view name) const;
  // Those that fit, least predicted time first.
  std::vector<const Candidate*> ranked() const;
  // The first of those that the model may choose: what runs if nothing is known.
  const Candidate& predicted_best() const;
  void rule_out(std::string_view name, std::string reason);
  // With what is left if every check fails.
  Analysis without_checked_kernels() const;

 private:
  Analysis(const Signature& signature, Request request);

  const Signature* signature_;
  Request request_;
  Problem problem_;
  TuningKey key_;
};

}  // namespace accy
