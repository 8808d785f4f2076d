#include "families/einsum/schedule.hpp"

#include <algorithm>
#include <map>

namespace accy::einsum {

Schedule::Place Schedule::temporary(Index bytes) {
  temporaries_.push_back({bytes});
  return tensors_ + int(temporaries_.size()) - 1;
}

void Schedule::call(OwnedOp op, std::vector<Use> uses) {
  for (const Use& use : uses) {
    if (use.place < tensors_) continue;
    Temporary& used = temporaries_[use.place - tensors_];
    used.last = int(calls_.size());
    if (used.first < 0) used.first = used.last;
  }
  calls_.push_back({std::move(op), std::move(uses)});
}

// Largest first, each in the lowest gap between those that are alive with it.
Dims Schedule::offsets(Index alignment) const {
  std::multimap<Index, int> largest_first;
  std::vector<Index> offsets(temporaries_.size());
  for (int i = 0; const Temporary& next : temporaries_) largest_first.emplace(-next.bytes, i++);

  std::multimap<Index, int> placed;
  for (const auto& [order, index] : largest_first) {
    const Temporary& next = temporaries_[index];
    Index offset = 0;
    for (const auto& [start, other_index] : placed) {
      const Temporary& other = temporaries_[other_index];
      if (other.last < next.first || next.last < other.first) continue;
      if (offset + next.bytes <= start) break;
      offset = std::max(offset, round_up(start + other.bytes, alignment));
    }
    // Too large either way, which Program::scratch will say.
    offsets[index] = std::min(offset, kMaxBytes);
    placed.emplace(offsets[index], index);
  }
  return offsets;
}

Program Schedule::program(Index alignment) const {
  const Dims starts = offsets(alignment);
  Index bytes = 0;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    bytes = std::max(bytes, starts[i] + temporaries_[i].bytes);
  }
  Program program;
  const BufferRef scratch = program.scratch(bytes);
  for (const auto& [op, uses] : calls_) {
    Call call{op, {}};
    for (const auto& [place, layout] : uses) {
      call.tensors.push_back(
          {place < tensors_ ? BufferRef::of_operand(place) : scratch + starts[place - tensors_],
           layout});
    }
    program.steps.emplace_back(std::move(call));
  }
  return program;
}

}  // namespace accy::einsum
