// Which steps of a path are repeated for the slices of which labels.
#pragma once

#include <vector>

#include "families/einsum/network.hpp"

namespace accy::einsum {

// Loops over some sliced labels, around the steps that have any of them. Those steps are connected,
// and only the last one's result is used outside. It has no sliced label unless it is the output.
struct Nest {
  Labels labels = 0;
  std::vector<int> steps{};  // in order
};

// No step is in two of them. Each sliced label is on a factor of some step.
std::vector<Nest> nests_of(const Network& network, const Path& path, Labels sliced);

}  // namespace accy::einsum
