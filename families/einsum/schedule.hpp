// Calls over tensors whose places are not settled yet. Intermediates share memory by lifetime.
#pragma once

#include <vector>

#include "runtime/family.hpp"

namespace accy::einsum {

class Schedule {
 public:
  // One of the op's tensors, by its index, or a temporary.
  using Place = int;

  struct Use {
    Place place;
    Layout layout;
  };

  explicit Schedule(int tensors) : tensors_(tensors) {}

  // It lives from the first call that names it to the last.
  Place temporary(Index bytes);
  void call(OwnedOp op, std::vector<Use> uses);

  // Each temporary starts at a multiple of `alignment`.
  Program program(Index alignment) const;

 private:
  struct Temporary {
    Index bytes = 0;
    int first = -1;
    int last = -1;
  };
  struct Pending {
    OwnedOp op;
    std::vector<Use> uses;
  };

  Dims offsets(Index alignment) const;

  int tensors_;
  std::vector<Temporary> temporaries_;
  std::vector<Pending> calls_;
};

}  // namespace accy::einsum
