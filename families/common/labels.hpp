// For Family::labels.
#pragma once

#include "runtime/family.hpp"

namespace accy {

// Axes that line up from the end, as those that broadcast do: ..., -2, -1.
inline Dims labels_from_end(int rank) {
  Dims labels;
  for (int axis = -rank; axis < 0; ++axis) labels.push_back(axis);
  return labels;
}

// The same, but that the axis at each of these places from the end, if there is one, has the label
// beside it.
inline Dims labels_from_end(int rank, std::initializer_list<std::pair<int, Index>> others) {
  Dims labels = labels_from_end(rank);
  for (const auto& [place, label] : others) {
    if (rank + place >= 0) labels[rank + place] = label;
  }
  return labels;
}

// Those of a tensor of that rank which broadcasts to one with these labels.
inline Dims last_labels(const Dims& labels, int rank) { return std::span(labels).last(rank); }

// For tensors whose axes all vary on their own: 0, 1, 2, ...
inline std::vector<Dims> distinct_labels(std::span<const Layout> tensors) {
  std::vector<Dims> all;
  Index next = 0;
  for (const Layout& tensor : tensors) {
    Dims& labels = all.emplace_back(tensor.shape);
    for (Index& label : labels) label = next++;
  }
  return all;
}

// The rule of an op whose tensors all have one shape, or broadcast to it.
template <class Op>
std::vector<Dims> labels_of_one_shape(const Op& /*op*/, std::span<const Layout> tensors) {
  std::vector<Dims> all;
  for (const Layout& tensor : tensors) all.push_back(labels_from_end(tensor.rank()));
  return all;
}

// The rule of an op with that many inputs, of any shapes.
template <std::size_t Inputs, class Op>
std::vector<Dims> labels_of_any_shapes(const Op& /*op*/, std::span<const Layout> tensors) {
  return distinct_labels(tensors.first(Inputs));
}

}  // namespace accy
