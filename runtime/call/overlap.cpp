#include "runtime/call/overlap.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <numeric>

namespace accy {
namespace {

// Decides whether a sum of terms step * x, each x in [0, most], can equal a target.
class BoundedSum {
 public:
  void add(Index step, Index most) {
    if (step == 0 || most == 0) return;
    for (int i = 0; i < count_; ++i) {
      if (terms_[i].step != step) continue;
      terms_[i].most += most;
      return;
    }
    terms_[count_++] = {.step = step, .most = most};
  }

  bool may_equal(Index target) {
    std::sort(terms_.begin(), terms_.begin() + count_,
              [](const Term& a, const Term& b) { return a.step < b.step; });
    Index reach = 0;
    Index divisor = 0;
    for (int i = 0; i < count_; ++i) {
      terms_[i].reach = reach += terms_[i].step * terms_[i].most;
      terms_[i].divisor = divisor = std::gcd(divisor, terms_[i].step);
    }
    return search(count_, target);
  }

 private:
  struct Term {
    Index step = 0;
    Index most = 0;
    Index reach = 0;    // the greatest sum of this term and the smaller ones
    Index divisor = 0;  // and what divides all their sums
  };

  // Largest step first. Where axes nest, as they usually do, each has one or two choices.
  bool search(int terms, Index target) {
    if (terms == 0) return target == 0;
    const Term& term = terms_[terms - 1];
    if (target < 0 || target > term.reach || target % term.divisor != 0) return false;
    const Index rest_reach = term.reach - term.step * term.most;
    for (Index x = std::min(term.most, target / term.step);
         x >= 0 && target - x * term.step <= rest_reach; --x) {
      if (--steps_left_ < 0 || search(terms - 1, target - x * term.step)) return true;
    }
    return false;
  }

  std::array<Term, 2 * kMaxRank + 1> terms_;
  int count_ = 0;
  int steps_left_ = 1 << 20;
};

}  // namespace

bool overlaps_itself(const Layout& layout) {
  if (layout.size() == 0) return false;
  // Two indices meet if their difference d is not zero and d . strides is. Let `first` be the first
  // axis on which they differ, so d is at least 1 there, and anything on the later ones.
  for (int first = 0; first < layout.rank(); ++first) {
    if (layout.shape[first] == 1) continue;
    BoundedSum sum;
    sum.add(std::abs(layout.strides[first]), layout.shape[first] - 2);
    Index target = -std::abs(layout.strides[first]);
    for (int axis = first + 1; axis < layout.rank(); ++axis) {
      sum.add(std::abs(layout.strides[axis]), 2 * (layout.shape[axis] - 1));
      target += std::abs(layout.strides[axis]) * (layout.shape[axis] - 1);
    }
    if (sum.may_equal(target)) return true;
  }
  return false;
}

bool share_memory(const Tensor& a, const Tensor& b) {
  const Reach reach_a = reach_of(a.dtype(), a.shape(), a.strides());
  const Reach reach_b = reach_of(b.dtype(), b.shape(), b.strides());
  if (reach_a.bytes() == 0 || reach_b.bytes() == 0) return false;
  // A byte counted up from a's lowest is one counted down from b's highest.
  BoundedSum sum;
  for (const Tensor* tensor : {&a, &b}) {
    const DType dtype = tensor->dtype();
    const Index block = type_info(dtype).block_elements;
    sum.add(1, bytes_of(dtype) - 1);
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      // Along the axis of a quantised tensor's blocks, a step is a block.
      const Index stride = std::abs(tensor->strides()[axis]);
      const Index step = stride == 1 ? block : 1;
      sum.add(bytes_of(dtype, stride * step), ceil_div(tensor->shape()[axis], step) - 1);
    }
  }
  const auto address = [](const Tensor& t) { return reinterpret_cast<std::uintptr_t>(t.data()); };
  return sum.may_equal(
      static_cast<Index>(address(b) + reach_b.end - 1 - address(a) - reach_a.begin));
}

}  // namespace accy
