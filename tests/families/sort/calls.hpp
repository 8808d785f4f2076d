// Sorts of chosen keys, compared bit for bit with the family's reference.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "families/sort/problem.hpp"
#include "tests/harness/harness.hpp"

namespace accy::sort {

// A call on dense rows. Its values are the keys' positions, so that any instability shows.
struct RowsCall {
  Form form = Form::keys;
  DType key = DType::f32;
  DType value = DType::i32;  // or the indices' type
  Index rows = 1;
  Index length = 1;
  bool descending = false;
  bool in_place = false;

  OwnedOp op() const;
  std::vector<Layout> layouts() const;
};

// The bits of the key at a position in a row; those beyond its width are dropped.
using KeyMaker = std::function<std::uint64_t(Index position, Random& random)>;

// The bits of a number as that type.
std::uint64_t bits_of(Scalar number, DType dtype);
// Any bits at all, NaNs included.
inline std::uint64_t any_bits(Index /*position*/, Random& random) { return random.bits(); }

// Runs each fitting candidate whose name starts with `prefix`, and expects there to be one. Keys
// alone may order equal keys in any way, but must keep their bits, and all candidates must agree.
void expect_sorts(const RowsCall& call, const KeyMaker& make_key, std::string_view prefix = "");

}  // namespace accy::sort
