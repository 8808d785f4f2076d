// A SearchSorted with its axes folded, and its tuning key.
#pragma once

#include "accy/ops/search_sorted.hpp"
#include "families/common/definition.hpp"
#include "families/common/kernel_builder.hpp"
#include "families/common/types.hpp"

namespace accy::searching {

// The first element of each row of `sorted`, which broadcasts against x.
Layout row_starts(const Layout& sorted);
// What both inputs are cast to. Integers are compared exactly: in sorted's type, with a query that
// it cannot hold before or after the whole row.
inline DType compared_type(DType sorted, DType x) {
  return is_integer(sorted) && is_integer(x) ? sorted : promoted_type(sorted, x);
}

struct Shape {
  Shape(const SearchSorted& op, const Request& request);

  DeviceInfo device;
  Operand sorted;
  Operand x;
  Operand out;
  bool right;
  DType compared;
  Index length;  // of a row of `sorted`
  Index step;    // between its elements
  Walk rows;     // over those rows, in sorted, x and out
  Walk queries;  // over the elements that search one row, in the same three

  Index count() const { return rows.count() * queries.count(); }
  // The probes of a binary search.
  int depth() const { return std::bit_width(static_cast<std::uint64_t>(length)); }
  double query_bytes() const { return double(count() * (bytes_of(x.dtype) + bytes_of(out.dtype))); }

  ProblemKey key() const;
  // What every kernel is given.
  KernelBuilder kernel(std::string_view file) const;
};

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

Testing<SearchSorted> search_sorted_testing();

}  // namespace accy::searching
