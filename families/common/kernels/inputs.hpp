// The inputs of an element-wise kernel, described as types, so that one kernel serves any number.
#pragma once

#include "families/common/kernels/element.hpp"
#include "families/common/kernels/reading.hpp"

using accy::Reading;

// Stands for a pointer into 0, 1, 2, ...
template <class T>
struct Counter {
  Index first;

  ACCY_FN Counter operator+(Index steps) const { return {first + steps}; }
  ACCY_FN T operator[](Index steps) const { return T(first + steps); }
};

template <int Number, class T, class As, Reading How, int Tile = 0, bool Position = false>
struct Input {
  using Type = T;    // in memory
  using Value = As;  // what it is cast to as it is loaded
  using Pointer = If<Position, Counter<T>, const T*>;
  static constexpr int kNumber = Number;  // its place in the kernel's pointers and walks
  static constexpr Reading kReading = How;
  static constexpr int kTile = Tile;           // its place among the transposed inputs
  static constexpr bool kPosition = Position;  // an expression's index(axis), which has no memory

  // Its start, among the kernel's pointers.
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
