// The values that an integer in an expression can take, which decide the type that it is kept in.
#pragma once

#include "families/common/expression/tree.hpp"

namespace accy::expression {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

// Both ends included.
struct Range {
  Int128 low = 0;
  Int128 high = 0;

  static Range of(DType integer);

  bool within(const Range& other) const { return low >= other.low && high <= other.high; }
  // False if 128 bits may not hold it, so that only its low bits are sure.
  bool bounded() const;
  // Of i32, u32, i64, u64 and the wide type, the first that holds it.
  Type storage() const;
};

Range hull(const Range& a, const Range& b);

// Of an operator's result, if nothing wraps and shifts count modulo 64. A unary one ignores `b`.
Range range_of(Code code, const Range& a, const Range& b);

}  // namespace accy::expression
