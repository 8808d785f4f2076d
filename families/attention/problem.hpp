// An Attention as its algorithms see it: heads of k, each with a stack of rows that attend to it.
#pragma once

#include "families/attention/kernels/constants.hpp"
#include "families/attention/rules.hpp"
#include "families/common/definition.hpp"
#include "families/common/kernel_builder.hpp"

namespace accy::attention {

// The lengths are data, so every prediction takes all keys to be in use.
struct Shape : Sizes {
  Shape(const Attention& op, const Request& request);

  DeviceInfo device;
  std::vector<Operand> operands;
  bool scales;  // whether the op has a scale of its own
  bool causal;
  bool has_lengths;
  std::size_t first_extra;  // among the operands
  DType accumulator;
  std::optional<Expression> score;
  // Both have a stride for each WalkTensor.
  Walk over_heads;  // the batch and the heads of k
  Walk plane;       // the PlaneAxis

  // For kQ, kK, kV or kOut.
  const Operand& operand(WalkTensor tensor) const {
    return tensor == kOut ? operands.back() : operands[tensor];
  }
  DType type(WalkTensor tensor) const { return operand(tensor).dtype; }
  Index features_of(WalkTensor tensor) const { return tensor < kV ? features : value_features; }
  bool is_contiguous(WalkTensor tensor) const { return plane.strides[tensor][kFeature] == 1; }
  // Whether each of its rows is whole, aligned packs of 16 bytes.
  bool is_in_packs(WalkTensor tensor) const;

  Index head_count() const { return over_heads.count(); }
  Index rows() const { return queries * members(); }
  // How many keys a run of that many rows sees, in the mean.
  double keys_seen(Index run) const;
  double key_bytes() const;  // of one key and its value
  double bytes() const;      // of q, k, v and out

  ProblemKey key() const;

  // Starts a kernel of attention/kernels/cpu or cuda, with what head.hpp describes.
  KernelBuilder kernel(std::string_view file) const;
  // Adds `features` and `value_features` to Args. They and all later indices are built into the
  // kernel, except in its form for any size. Both forms give the same bits.
  KernelBuilder& add_features(KernelBuilder& kernel) const;
  Launch launch(const KernelBuilder& kernel, const Geometry& geometry = {}) const;
};

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

Testing<Attention> attention_testing();

}  // namespace accy::attention
