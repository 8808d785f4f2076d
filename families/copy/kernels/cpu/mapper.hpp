// The loops over a row, for this call's expression and types.
#pragma once

#include "families/common/kernels/cpu_row.hpp"

using given::Acc;      // the type that is computed in, which is as wide as any input's Value
using given::apply;    // <V>(each input's Value): the expression, where V has lanes of Mapped
using given::Inputs;   // a List of Input
using given::kStream;  // whether stores bypass the caches
using given::kUnroll;  // the vectors that one turn of a loop takes
using given::Mapped;   // the type of the expression's value
using given::Out;

struct Formula {
  template <int N, class... V>
  ACCY_FN static VecOf<Raw<Out>, N> of(V... values) {
    return casts::between<Out, Mapped>(apply<VecOf<Raw<Mapped>, N>>(values...));
  }
};

constexpr int kWidth = vector_width<Acc, Out>(Inputs{});
using Mapper = RowMapper<Out, Formula, kWidth, kUnroll, kStream>;
