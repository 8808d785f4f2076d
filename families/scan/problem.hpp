// A call of Scan as its algorithms see it: the operator, and the rows that it runs along.
#pragma once

#include <array>

#include "accy/ops/scan.hpp"
#include "families/common/combiner.hpp"
#include "families/common/definition.hpp"

namespace accy::scan {

// What a scan computes, whatever its layout. Refuses bad fields.
struct Operation : Combiner {
  Operation(const Scan& scan, DType input, DType output)
      : Combiner(scan.combine, scan.identity, input, output),
        exclusive(scan.exclusive),
        seeded(exclusive && !trimmed(scan.identity).empty()) {
    if (exclusive && !has_identity) {
      refuse("an exclusive scan with combine {} needs an identity", in_quotes(scan.combine));
    }
  }

  bool exclusive;
  // An exclusive scan starts from a given identity as from a first element. A named operator's own
  // is only written, since 0 + -0 would lose the sign.
  bool seeded;
};

// Rows that all run from position 0 up: a reverse scan has negated steps and starts at the far end.
struct Shape {
  // The order of the tensors here and in kernels. Without heads, x's strides stand in for theirs.
  static constexpr int kX = 0;
  static constexpr int kOut = 1;
  static constexpr int kHeads = 2;

  Shape(const Request& request, int axis);

  DeviceInfo device;
  DType in_type;
  DType out_type;
  Operation operation;
  std::string_view in_order;  // why elements may not be joined in groups; empty if they may
  bool segmented;
  bool in_place;
  Rows rows;
  std::array<BufferRef, 3> starts;  // of position 0 of the first row
  // Whether every row of x and out starts where a CUDA thread can move 16 bytes of the wider type.
  bool aligned = true;
  // Of each tensor's element (0, ..., 0), in elements.
  std::array<Index, 3> alignments{};

  Index length() const { return rows.length; }
  Index count() const { return rows.walk.count(); }
  double elements() const { return double(length()) * double(count()); }
  // The bytes of the wider of an input and an output element.
  Index widest() const { return std::max(bytes_of(in_type), bytes_of(out_type)); }

  // The step that all tensors have along a row, if it is 1 or -1; else 0.
  Index direction() const;
  // The walk's innermost axis: how many rows are neighbours, and the stride between them.
  Index columns() const { return rows.walk.sizes[rows.walk.rank() - 1]; }
  Index column_stride(int tensor) const { return rows.walk.strides[tensor][rows.walk.rank() - 1]; }
  bool has_contiguous_columns() const;

  // The bytes that memory moves, `line` at a time, for accesses that follow the rows or cross them.
  double traffic_along(Index line) const;
  double traffic_across(Index line) const;

  bool regroups() const { return in_order.empty(); }
  std::string unfit_to_regroup() const { return std::string(in_order); }

  ProblemKey key() const;
  // A launch with what kernels/run.hpp declares.
  KernelBuilder kernel(std::string_view file) const { return kernel(file, rows.walk); }
  KernelBuilder kernel(std::string_view file, const Walk& walk) const;
};

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

Testing<Scan> scan_testing();

}  // namespace accy::scan
