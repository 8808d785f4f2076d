// What planning starts from: a call's tuning key, and its candidates with their predicted times.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/call/signature.hpp"
#include "runtime/tables/key.hpp"

namespace accy {

// How little of a call its kernels have built in. Each serves more calls than the one before.
enum class Generality { none, any_size, any_size_and_alignment };
// To follow a candidate's name.
std::string_view to_string(Generality generality);

// A call as its family sees it on one device. It must not outlive the signature.
class Analysis {
 public:
  // The signature must have something to write.
  Analysis(const Signature& signature, const DeviceInfo& device);

  // With nothing left that `deterministic` must ignore: nominal resources, least alignment, and
  // only reproducible candidates.
  static Analysis normalized(const Signature& signature, const DeviceInfo& device);

  // The same call and candidates, with their kernels in that form.
  Analysis generalized(Generality generality) const;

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
  bool is_ruled_out(std::string_view name) const;
  // With what is left if every check fails.
  Analysis without_checked_kernels() const;

 private:
  Analysis(const Signature& signature, Request request);

  const Signature* signature_;
  Request request_;
  Problem problem_;
  TuningKey key_;
  std::vector<std::string> ruled_out_;
};

}  // namespace accy
