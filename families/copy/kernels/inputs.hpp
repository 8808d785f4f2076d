// How the generated block lists the inputs of Copy and Map. It goes on to define
//
//   Inputs            a List of Input
//   Acc, Out          the types that inputs are converted to, and that results are
//   apply<V>(...)     the expression, with an argument for each input
//   kOut, kTiles      the numbers of inputs, and of transposed inputs
//
// Walks and args.data have an entry for each input, and then for out.
#pragma once

#include "families/common/kernels/element.hpp"

enum class Reading { forward, backward, broadcast, strided, transposed, unaligned };

template <int Number, class T, Reading How, int Tile = 0>
struct Input {
  using Type = T;
  static constexpr int kNumber = Number;
  static constexpr Reading kReading = How;
  static constexpr int kTile = Tile;  // its place among the transposed inputs

  ACCY_FN static const T* in(void* const* data) { return static_cast<const T*>(data[Number]); }
};

template <class... In>
struct List {};
