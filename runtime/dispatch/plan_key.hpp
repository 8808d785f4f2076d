// How a call finds its plan.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/dispatch/tensor_pattern.hpp"
#include "runtime/plan/planner.hpp"

namespace accy {

struct ActivePin : FamilyPin {
  const void* owner;
};

// The ScopedPins that live on the calling thread, outermost first.
std::span<const ActivePin> active_pins();

// A Policy that owns no text, and without the thread's pins.
struct PolicyView {
  std::string_view pinned{};
  std::string_view preferred{};
  bool deterministic = false;
};

// One call, as the caller made it: nothing in it has been checked.
struct Invocation {
  std::uint64_t runtime;
  const OpView& op;
  std::span<const Tensor> tensors;
  const PolicyView& policy;
  std::span<const ActivePin> pins;

  // Cheap rather than strong. It leaves out addresses, of which a plan knows only a little.
  std::uint64_t hash() const;
};

// Everything that a plan depends on. It is compared directly with the caller's arguments, so a
// look-up builds no key and allocates nothing.
class PlanKey {
 public:
  PlanKey(const Invocation& call, const Signature& signature, int useful_alignment);

  std::uint64_t runtime() const { return runtime_; }
  std::uint64_t hash() const { return hash_; }
  bool matches(const Invocation& call) const;

 private:
  std::uint64_t runtime_;
  std::uint64_t hash_;
  std::string_view name_;
  OwnedOp op_;  // in which each Scalar is replaced by its class
  Policy policy_;
  TensorPattern tensors_;
};

}  // namespace accy
