// Rough times of the calls that a contraction becomes, to choose between layouts. They depend on
// the kind of device alone, since the choice decides the order of sums, and so a result's bits.
// For the same reason its rates are round estimates that stay, and are not fitted.
#pragma once

#include "families/einsum/problem.hpp"

namespace accy::einsum {

// A product as a batch of m x n x k products. Every label in none of the runs is a batch axis.
struct Folding {
  Run m{};
  Run n{};
  Run k{};
  double ns = 0;
};

// Times are in nanoseconds, on one CPU thread or a whole GPU.
class Estimator {
 public:
  Estimator(const Contraction& contraction, Device::Kind kind);

  // The labels that a and b share and `kept` lacks, as one run. Empty if their strides forbid it.
  std::optional<Run> depth(const View& a, const View& b, Labels kept) const;
  Folding fold(const View& a, const View& b, const View& c, const Run& k) const;

  // To visit each element of `widest` in its order in memory, along with the others' elements.
  double sweep_ns(const View& widest, std::initializer_list<const View*> others) const;
  // A copy, or a sum over the labels that `to` lacks.
  double transfer_ns(const View& from, const View& to) const;
  double arithmetic_ns(double flops) const;

 private:
  // But for the first three, the times are for one element of 4 bytes.
  struct Rates {
    double launch;
    double matrix;
    double row;
    double multiply_add;
    double contiguous;
    double transposed;
    double scattered;
    Index vector;  // elements that are multiplied at once, whether or not all are needed
  };

  double matrix_ns(const View& a, const View& b, const View& c, const Folding& folding) const;

  const Contraction& contraction_;
  Rates rates_;
};

}  // namespace accy::einsum
