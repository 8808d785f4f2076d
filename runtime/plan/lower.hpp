// Planning's second step: from a chosen candidate to a program, and to the calls that it makes.
#pragma once

#include <vector>

#include "runtime/context.hpp"
#include "runtime/plan/analysis.hpp"

namespace accy {

// The candidate's program, between the copies in and out of staged operands.
Program lower(const Analysis& analysis, const Candidate& candidate);

// The signature of each Call step of the analysed call's program, in order.
std::vector<Signature> inner_calls(const Context& context, const Analysis& analysis,
                                   const Program& program);

// Replaces each buffer that the program's steps name with place(buffer).
template <class Place>
void move_buffers(Program& program, Place place) {
  for (Step& step : program.steps) {
    if (auto* fill = std::get_if<Fill>(&step)) {
      fill->buffer = place(fill->buffer);
    } else if (auto* call = std::get_if<Call>(&step)) {
      for (Call::View& tensor : call->tensors) tensor.buffer = place(tensor.buffer);
    } else {
      for (Argument& argument : arguments_of(step)) {
        if (auto* buffer = std::get_if<BufferRef>(&argument)) *buffer = place(*buffer);
        if (auto* map = std::get_if<TensorMapRef>(&argument)) map->buffer = place(map->buffer);
      }
    }
  }
}

}  // namespace accy
