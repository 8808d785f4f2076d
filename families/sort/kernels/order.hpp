// The keys of a sort kernel, which compares their codes in their place.
//
// Signedness and direction arrive as a mask, `args.flip`, so they cost no compile. Every row has
// `args.length` keys, and `args.rows` walks the four arrays of a Row.
#pragma once

#include "families/common/kernels/key_order.hpp"

using given::Bits, given::Value;  // unsigned, as wide as a key and as a value or index
using given::Key;                 // a floating type, boolean, or else unsigned
using given::kValues,
    given::kIndices;  // whether values, or the keys' positions, move with the keys

// Whether something travels with the keys, so that the order of equal keys shows.
constexpr bool kStable = kValues || kIndices;
constexpr int kKeyBits = 8 * sizeof(Bits);

using Order = KeyOrder<Key, kStable>;

// One contiguous row. An output may be its input. `values` is there with kValues, and `values_out`
// with kStable: it takes the indices with kIndices, which has no final keys.
struct Row {
  const Bits* keys;
  const Value* values;
  Bits* keys_out;
  Value* values_out;
};

ACCY_FN Row row_at(const Args& args, Index row) {
  const auto at = args.rows.at(row);
  return {args.keys + at[0], args.values + at[1], args.keys_out + at[2], args.values_out + at[3]};
}

ACCY_FN Order order_of(const Args& args) { return {Bits(args.flip)}; }
