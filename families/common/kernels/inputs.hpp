// How the generated block lists the inputs of Copy and Map. It goes on to define
//
//   Inputs            a List of Input
//   Acc               the type that is computed in, which is as wide as any input's Value
//   apply<V>(...)     the expression, of each input's Value; V has lanes of Mapped
//   Out               the type that results are converted to
//   kOut, kTiles      the numbers of inputs, and of transposed inputs
//
// Walks and args.data have an entry for each input, and then for out.
#pragma once

#include "families/common/kernels/element.hpp"

enum class Reading { forward, backward, broadcast, strided, transposed, unaligned };

// Stands for a pointer into 0, 1, 2, ...
template <class T>
struct Counter {
  Index first;

  ACCY_FN Counter operator+(Index steps) const { return {first + steps}; }
  ACCY_FN T operator[](Index steps) const { return T(first + steps); }
};

template <int Number, class T, class As, Reading How, int Tile = 0, bool Position = false>
struct Input {
  using Type = T;
  using Value = As;
  using Pointer = If<Position, Counter<T>, const T*>;
  static constexpr int kNumber = Number;
  static constexpr Reading kReading = How;
  static constexpr int kTile = Tile;  // its place among the transposed inputs
  static constexpr bool kPosition = Position;

  ACCY_FN static Pointer in(void* const* data) {
    if constexpr (Position) {
      return {reinterpret_cast<Index>(data[Number])};
    } else {
      return static_cast<const T*>(data[Number]);
    }
  }
};

template <class... In>
struct List {};
