// Split-K for any algorithm, on any device. Slices of k become a batch axis whose sums go to the
// workspace, and a second launch adds them in order and finishes c.
#pragma once

#include <algorithm>

#include "families/matmul/summation.hpp"

namespace accy::matmul {

// The first launch's problem, for about that many slices. Its c is `program`'s scratch.
Shape sliced(const Shape& shape, Index slices, Program& program);

// The second launch, and its time.
void reduce_slices(const Shape& shape, const Shape& slices, Program& program);
double reduction_ns(const Shape& shape, const Shape& slices);

// An algorithm over all of k, unless its sums could then overflow. In place of `lower`, `Inner` has
//
//   void launch(const Shape&, Program&) const;
//   static constexpr bool kDecodes = true;  // only if it takes quantised factors
template <class Inner>
struct Whole {
  Inner inner;

  std::string name() const { return inner.name(); }

  std::string unfit(const Shape& shape) const {
    constexpr bool kDecodes = requires { Inner::kDecodes; };
    return shape.has_quantized() && !kDecodes ? "takes no quantised factor" : inner.unfit(shape);
  }

  double predict(const Shape& shape, Index count = 1) const {
    count = std::max(count, least_slices(shape));
    if (count == 1) return inner.predict(shape);
    Program unused;
    const Shape slices = sliced(shape, count, unused);
    return inner.predict(slices) + reduction_ns(shape, slices);
  }

  Program lower(const Shape& shape, Index count = 1) const {
    count = std::max(count, least_slices(shape));
    Program program;
    if (count == 1) {
      inner.launch(shape, program);
      return program;
    }
    const Shape slices = sliced(shape, count, program);
    inner.launch(slices, program);
    reduce_slices(shape, slices, program);
    return program;
  }
};

// The same over slices of k, for more parallelism. `Inner` also has
//
//   Index slices(const Shape&) const;
//
// The count of slices, and with it the result's bits, depends on the shape alone.
template <class Inner>
struct Split {
  Inner inner;

  std::string name() const { return inner.name() + "_split"; }

  std::string unfit(const Shape& shape) const {
    if (std::string reason = Whole<Inner>{inner}.unfit(shape); !reason.empty()) return reason;
    return inner.slices(shape) < 2 ? "needs a long k and a small c" : "";
  }

  double predict(const Shape& shape) const {
    return Whole<Inner>{inner}.predict(shape, inner.slices(shape));
  }
  Program lower(const Shape& shape) const {
    return Whole<Inner>{inner}.lower(shape, inner.slices(shape));
  }
};

template <class Inner>
void offer_whole(Catalog<Shape>& catalog, const Inner& inner) {
  catalog.offer(Whole<Inner>{inner});
}

template <class Inner>
void offer_whole_and_split(Catalog<Shape>& catalog, const Inner& inner) {
  catalog.offer(Whole<Inner>{inner});
  catalog.offer(Split<Inner>{inner});
}

}  // namespace accy::matmul
