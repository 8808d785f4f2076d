// Runtime::prepare: a plan that the user holds, and that never changes.
#pragma once

#include <memory>
#include <span>

#include "runtime/dispatch/dispatcher.hpp"
#include "runtime/dispatch/tensor_pattern.hpp"
#include "runtime/plan/explanation.hpp"

namespace accy::detail {

// What a Plan is. Tensors placed as well as the prepared ones go straight to its executable, with
// no key and no look-up. Others take the dispatcher's path.
class Prepared {
 public:
  static std::shared_ptr<const Prepared> make(std::shared_ptr<Dispatcher> dispatcher, OpView op,
                                              std::span<const Tensor> tensors,
                                              const RunOptions& options);

  void run(std::span<const Tensor> tensors, const RunOptions& options) const;
  const Explanation& explanation() const { return explanation_; }

 private:
  Prepared(std::shared_ptr<Dispatcher> dispatcher, const PlannedCall& call, const Target& target,
           std::span<const Tensor> tensors);

  void check_layouts(std::span<const Tensor> tensors) const;
  void run_replanned(std::span<const Tensor> tensors, const RunOptions& options) const;

  std::shared_ptr<Dispatcher> dispatcher_;
  Executable executable_;
  OpView op_;  // the executable's
  Explanation explanation_;
  TensorPattern pattern_;
  bool deterministic_;  // or pinned, which overrides that
};

}  // namespace accy::detail
