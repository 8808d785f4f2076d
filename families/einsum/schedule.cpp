#include "families/einsum/schedule.hpp"

#include <algorithm>
#include <map>

namespace accy::einsum {

Schedule::Place Schedule::temporary(Index bytes) {
  temporaries_.push_back({bytes});
  return tensors_ + int(temporaries_.size()) - 1;
}

BufferRef Schedule::buffer_of(Place place) {
  if (place >= tensors_) {
    Temporary& used = temporaries_[place - tensors_];
    used.last = int(steps_.size());
    if (used.first < 0) used.first = used.last;
    return {.space = BufferRef::Space::scratch, .operand = place - tensors_};
  }
  constexpr Index kAmpleAlignment = 4096;
  Index moves = 0;
  for (const int loop : open_loops_) moves |= std::get<Repeat>(steps_[loop]).strides[place];
  if (moves == 0) return BufferRef::of_operand(place);
  return {.operand = place, .cursor = {place, int(std::min(moves & -moves, kAmpleAlignment))}};
}

void Schedule::call(OwnedOp op, const std::vector<Use>& uses) {
  Call call{.op = std::move(op), .tensors = {}, .terms = terms_};
  for (const auto& [place, layout, offset] : uses) {
    call.tensors.push_back({buffer_of(place) + offset, layout});
  }
  steps_.emplace_back(std::move(call));
}

void Schedule::clear(Place temporary) {
  const Fill fill{buffer_of(temporary), temporaries_[temporary - tensors_].bytes};
  steps_.emplace_back(fill);
}

void Schedule::begin_loop(Repeat loop) {
  open_loops_.push_back(int(steps_.size()));
  steps_.emplace_back(std::move(loop));
}

void Schedule::end_loop() {
  const int begin = open_loops_.back();
  open_loops_.pop_back();
  for (Temporary& temporary : temporaries_) {
    if (temporary.first < begin && temporary.last > begin) temporary.last = int(steps_.size());
  }
  steps_.emplace_back(EndRepeat{});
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
  Program program{.steps = steps_};
  const BufferRef scratch = program.scratch(bytes);
  const auto settle = [&](BufferRef& buffer) {
    if (buffer.space == BufferRef::Space::scratch) buffer = scratch + starts[buffer.operand];
  };
  for (Step& step : program.steps) {
    if (auto* fill = std::get_if<Fill>(&step)) settle(fill->buffer);
    if (auto* call = std::get_if<Call>(&step)) {
      for (Call::View& tensor : call->tensors) settle(tensor.buffer);
    }
  }
  return program;
}

}  // namespace accy::einsum
