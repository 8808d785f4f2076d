// A call of TopK as its algorithms see it.
#pragma once

#include <string_view>

#include "accy/ops/topk.hpp"
#include "families/common/kernel_builder.hpp"

namespace accy::topk {

// Rows of one tensor: its strides over Shape::row_sizes, and along a row.
struct Array {
  BufferRef buffer{};
  Dims strides{};
  Index step = 1;
};

// Keys, and where each stands in x's row.
struct Arrays {
  Array keys{};
  Array indices{};
};

class Shape {
 public:
  // Stages an x that is strided along the axis, and values of another type.
  explicit Shape(Request& request);

  DeviceInfo device;
  TopK op;
  DType key_type;
  DType index_type;
  Index key_bytes;
  Index length = 1;
  Index rows = 1;
  Dims row_sizes;
  Arrays in;  // it has no indices
  Arrays out;

  double count() const { return static_cast<double>(rows) * static_cast<double>(length); }
  double input_bytes() const { return count() * static_cast<double>(key_bytes); }

  ProblemKey key() const;

  // A launch with what kernels/result.hpp needs, on rows of `keys` keys.
  KernelBuilder kernel(std::string_view file, const Arrays& from, const Arrays& to,
                       Index keys) const;
  KernelBuilder kernel(std::string_view file) const { return kernel(file, in, out, length); }

  Array scratch_rows(DType dtype, Index elements, Program& program) const;
  Call::View view(const Array& array, DType dtype, Index elements) const;

  // Orders results that were written in the order of their indices.
  Call sort_results() const;
  double sort_results_ns() const;
  // Of every key.
  double argsort_ns() const;

 private:
  bool strided_ = false;
};

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);
// The last resort of both.
void offer_full_sort(Catalog<Shape>& catalog);

}  // namespace accy::topk
