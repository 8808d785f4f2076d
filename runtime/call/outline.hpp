// A call without its sizes: the op, the types, which axes agree, and their order in memory. From it
// comes the same call at other sizes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/call/signature.hpp"

namespace accy {

struct Outline {
  static constexpr int kNoLabel = -1;
  // Kernels are specialised on alignment, so a padded stride keeps its remainder by this.
  static constexpr Index kKeptMultiple = 16;

  struct Axis {
    int number = 0;        // in its tensor's shape
    int label = kNoLabel;  // none if it is broadcast, or its tensor's shape is inferred
    Index stride = 0;      // in the call
    bool padded = false;   // whether there is a gap after each run of the axes within it
  };
  // Those of one tensor, innermost first.
  using Axes = std::vector<Axis>;

  struct Label {
    Index extent = 1;    // in the call
    Index multiple = 1;  // a quantised tensor has whole blocks
  };

  explicit Outline(Signature signature);
  // Two, if an outer axis has extent 1 and stride 1: the tensor may be column-major, but PyTorch
  // gives that stride to every such axis.
  static std::vector<Outline> readings_of(Signature signature);

  // One for each label.
  std::vector<Index> extents() const;
  // The call at these extents, with its own alignment. `skew` is added to each padded stride.
  // Nothing if the op refuses it, or if a tensor would be too large for any machine.
  std::optional<Signature> at(const std::vector<Index>& extents, const DeviceInfo& device,
                              Index skew = 0) const;
  // The same for two calls if and only if they differ in nothing but sizes, alignment and the
  // values of Scalar fields within their class.
  std::string text() const;

  Signature call;
  std::vector<Axes> tensors;
  std::size_t labelled = 0;  // the shapes of the tensors after that many follow from the inputs
  std::vector<Label> labels;
  std::optional<std::size_t> size_field;  // if the op has one, the last label is its value
};

}  // namespace accy
