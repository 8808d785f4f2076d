#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/dispatch/dispatcher.hpp"
#include "runtime/placement.hpp"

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
  // Two tensors that are both used, at least one of them as an output.
  struct Pair {
    int first;
    int second;
    OverlapClass overlap;
  };

  Prepared(std::shared_ptr<Dispatcher> dispatcher, Executable executable, Explanation explanation,
           std::span<const Tensor> tensors, bool deterministic);

  void check_layouts(std::span<const Tensor> tensors) const;
  bool placed_as_prepared(std::span<const Tensor> tensors) const;
  void run_replanned(std::span<const Tensor> tensors, const RunOptions& options) const;

  std::shared_ptr<Dispatcher> dispatcher_;
  Executable executable_;
  Explanation explanation_;
  Device device_;
  bool deterministic_;  // or pinned, which overrides that
  std::vector<Reach> reaches_;
  std::vector<Pair> pairs_;
};

}  // namespace accy::detail
