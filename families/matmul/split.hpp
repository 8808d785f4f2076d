// Split-K for any algorithm, on any device. Slices of k become a batch axis whose sums go to the
// workspace, and a second launch adds them in order and finishes c.
#pragma once

#include <string>

#include "families/matmul/shape.hpp"

namespace accy::matmul {

// The first launch's problem, for about that many slices. Its c is `program`'s scratch.
Shape sliced(const Shape& shape, Index slices, Program& program);

// The second launch's problem: factor a is the sums of `slices`, with the slice as its depth.
Shape gathered(const Shape& shape, const Shape& slices);

// Besides an algorithm's usual members, `Inner` has
//
//   void launch(const Shape&, Program&) const;
//   Index slices(const Shape&) const;
//
// The count of slices, and with it the result's bits, depends on the shape alone.
template <class Inner, class Reduce>
struct Split {
  Inner inner;

  std::string name() const { return inner.name() + "_split"; }

  std::string unfit(const Shape& shape) const {
    if (std::string reason = inner.unfit(shape); !reason.empty()) return reason;
    return inner.slices(shape) < 2 ? "needs a long k and a small c" : "";
  }

  double predict(const Shape& shape) const {
    Program unused;
    const Shape slices = sliced(shape, inner.slices(shape), unused);
    return inner.predict(slices) + Reduce{}.predict(gathered(shape, slices));
  }

  Program lower(const Shape& shape) const {
    Program program;
    const Shape slices = sliced(shape, inner.slices(shape), program);
    inner.launch(slices, program);
    Reduce{}.launch(gathered(shape, slices), program);
    return program;
  }
};

// The same algorithm over all of k.
template <class Inner>
struct Whole : Inner {
  Program lower(const Shape& shape) const {
    Program program;
    this->launch(shape, program);
    return program;
  }
};

}  // namespace accy::matmul
