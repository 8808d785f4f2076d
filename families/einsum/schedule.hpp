// Steps over tensors whose places are not settled yet. Intermediates share memory by lifetime.
#pragma once

#include "runtime/family.hpp"

namespace accy::einsum {

class Schedule {
 public:
  // One of the op's tensors, by its index, or a temporary.
  using Place = int;

  struct Use {
    Place place;
    Layout layout;
    Index offset = 0;  // in bytes
  };

  // The calls' sums are parts of sums of that many terms.
  Schedule(int tensors, Index terms) : tensors_(tensors), terms_(terms) {}

  // It lives from the first step that names it to the last, and to the end of any loop that it
  // was in use before.
  Place temporary(Index bytes);
  void call(OwnedOp op, const std::vector<Use>& uses);
  void clear(Place temporary);

  // Repeats the steps up to end_loop(). With each round, the op's tensors move by their strides.
  void begin_loop(Repeat loop);
  void end_loop();

  // Each temporary starts at a multiple of `alignment`.
  Program program(Index alignment) const;

 private:
  struct Temporary {
    Index bytes = 0;
    int first = -1;
    int last = -1;
  };

  // Until program(), a temporary is the scratch with its index as the operand.
  BufferRef buffer_of(Place place);
  Dims offsets(Index alignment) const;

  int tensors_;
  Index terms_;
  std::vector<Temporary> temporaries_;
  std::vector<Step> steps_;
  std::vector<int> open_loops_;  // their steps
};

}  // namespace accy::einsum
