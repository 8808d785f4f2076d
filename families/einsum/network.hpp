// A contraction as the path searches see it: sets of labels and their sizes, with no strides.
#pragma once

#include <array>
#include <cmath>

#include "runtime/family.hpp"

namespace accy::einsum {

inline constexpr int kMaxOperands = 63;

// One bit for each label. There are up to 62 named ones, and the axes of an ellipsis.
using Labels = __uint128_t;

constexpr Labels only(int label) { return Labels{1} << label; }
constexpr bool has(Labels labels, int label) { return (labels >> label & 1) != 0; }

// An operand or a product of several.
struct Factor {
  Labels labels = 0;
  double held = 0;  // its elements if it lies in scratch memory, else 0
};

// Each step multiplies two factors. The n operands are factors 0 to n - 1, and step i makes n + i.
using Path = std::vector<std::array<int, 2>>;

// Each label is on at least two of the operands and the output, and no size is 0.
class Network {
 public:
  explicit Network(std::span<const Index> sizes);

  std::vector<Factor> operands;
  Labels output = 0;
  // The scratch elements that the three factors of one step should not pass together.
  double room = HUGE_VAL;

  int count() const { return static_cast<int>(operands.size()); }

  double size(Labels labels) const {
    double product = 1;
    for (const auto& table : products_) {
      product *= table[static_cast<std::uint8_t>(labels)];
      labels >>= 8;
    }
    return product < kLargest ? product : kLargest;
  }

  // A multiplication for each term of a step's result, and an addition too if it sums any label.
  double flops(double result_size, Labels summed) const {
    return summed == 0 ? result_size : 2 * result_size * size(summed);
  }
  double flops(const Factor& a, const Factor& b, Labels result) const {
    return flops(size(result), (a.labels | b.labels) & ~result);
  }
  // What the searches minimise. A step that lacks room is dearer than any path that has it, yet
  // not forbidden, so that every search has an answer and can work its way towards one that fits.
  double cost(double step_flops, double held) const {
    return held <= room ? step_flops : step_flops + kLargest * held;
  }
  double cost(const Factor& a, const Factor& b, const Factor& result) const {
    return cost(flops(a, b, result.labels), a.held + b.held + result.held);
  }

  // The operands, and then the result of each step.
  std::vector<Factor> factors(const Path& path) const { return factors(operands, {output}, path); }
  // Likewise for a part of the network.
  std::vector<Factor> factors(std::vector<Factor> leaves, const Factor& root,
                              const Path& path) const;
  double flops(const Path& path) const;
  double cost(const Path& path) const;
  // The most scratch elements that one step's factors take.
  double widest_step(const Path& path) const;

 private:
  // Beyond anything that can run, and small enough that no sum of costs overflows.
  static constexpr double kLargest = 1e90;

  // For each byte of a set of labels, the product of their sizes.
  std::vector<std::array<double, 256>> products_;
};

// The same tree, with its steps in the order that holds the fewest elements at once. `path` may
// list them in any order that has the root last.
Path in_frugal_order(const Path& path, std::span<const Factor> factors);

// NumPy's convention: each step names two places in a list, removes them and appends its result.
Path by_position(const Path& path);

// Loops over some sliced labels, around the steps that have any of them. Those steps are connected,
// and only the last one's result is used outside. It has no sliced label unless it is the output.
struct Nest {
  Labels labels = 0;
  std::vector<int> steps{};  // in order
};

// No step is in two of them. Each sliced label is on a factor of some step.
std::vector<Nest> nests_of(const Network& network, const Path& path, Labels sliced);

}  // namespace accy::einsum
