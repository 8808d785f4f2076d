#include "families/matmul/vendor.hpp"

#include <climits>

#include "families/common/cuda_effort.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

// How BLAS would be told of a matrix, if it can be.
std::optional<VendorProduct::Matrix> as_blas_matrix(Index rows, Index columns, Index row_stride,
                                                    Index column_stride, Index batch_stride) {
  for (const bool column_major : {false, true}) {
    const Index leading = rows == 1 ? columns : row_stride;
    if ((columns == 1 || column_stride == 1) && leading >= columns && leading <= INT_MAX) {
      return VendorProduct::Matrix{column_major, static_cast<int>(leading), batch_stride};
    }
    std::swap(rows, columns);
    std::swap(row_stride, column_stride);
  }
  return std::nullopt;
}

std::optional<VendorProduct::Matrix> as_blas_matrix(const Matrix& matrix) {
  return as_blas_matrix(matrix.rows, matrix.columns, matrix.row_stride, matrix.column_stride,
                        matrix.batch_strides[0]);
}

std::optional<VendorProduct::Matrix> transpose_as_blas_matrix(const Matrix& matrix) {
  return as_blas_matrix(matrix.columns, matrix.rows, matrix.column_stride, matrix.row_stride,
                        matrix.batch_strides[0]);
}

bool blas_has_types(const Shape& shape) {
  const DType input = shape.a.dtype;
  if (input == DType::f32 || input == DType::f64) return shape.c.dtype == input;
  const bool half_width = input == DType::f16 || input == DType::bf16;
  return half_width && shape.device.is_cuda() && shape.part == Part::all &&
         (shape.c.dtype == input || shape.c.dtype == DType::f32);
}

struct Vendor {
  bool tf32;

  std::string name() const { return "vendor"; }
  bool reproducible(const Shape& /*shape*/) const { return false; }
  // accy cannot vouch for it, so the tuner checks it before it is chosen.
  bool proven() const { return false; }

  std::string unfit(const Shape& shape) const {
    if (!shape.device.vendor->empty()) return *shape.device.vendor;
    if (!blas_has_types(shape)) return "the library has no routine for these types";
    if (shape.epilogue) return "the library has no epilogue";
    if (shape.part == Part::symmetric) return "the library writes only one half";
    if (shape.k() == 0) return "there is nothing to multiply";
    if (is_chained(shape) && shape.terms >= kLeastBoundedTerms) {
      return "the library does not bound the error of so long a sum";
    }
    if (std::max({shape.m(), shape.n(), shape.k(), shape.batches()}) > INT_MAX) {
      return "the library takes 32-bit sizes";
    }
    const auto forward = [](const Matrix& matrix) { return matrix.batch_strides[0] >= 0; };
    if (shape.batch.size() > 1 || !forward(shape.a) || !forward(shape.b) || !forward(shape.c)) {
      return "the library takes one batch axis, which runs forward";
    }
    const auto c = as_blas_matrix(shape.c);
    if (!as_blas_matrix(shape.a) || !transpose_as_blas_matrix(shape.b) || !c || c->column_major) {
      return "the library takes only row-major and column-major matrices";
    }
    return "";
  }

  // Hopeful, so that the tuner always gives it a try.
  double predict(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const DType input = shape.a.dtype;
    const double multiplies = (shape.is_half() ? 0.5 : 1.0) * double(shape.batches()) *
                              double(shape.m()) * double(shape.n()) * double(shape.k());
    if (!device.is_cuda()) {
      const double rate =
          input == DType::f64 ? device.f64_flops_per_cycle : device.f32_flops_per_cycle;
      return roofline_ns(0, traffic_ns(device, shape.bytes(), device.units),
                         cycles_ns(device, 2 * multiplies / (rate * device.units)));
    }
    const Pipe tensor = device.cuda.capability == 90 ? Pipe::wgmma : Pipe::mma;
    const bool tensor_cores = tf32 || bytes_of(input) == 2;
    return CudaEffort{.blocks = device.units,
                      .bytes = shape.bytes(),
                      .multiplies = multiplies / device.units,
                      .pipe = input == DType::f64 ? Pipe::mma_f64
                              : tensor_cores      ? tensor
                                                  : Pipe::f32}
        .ns(device);
  }

  Program lower(const Shape& shape) const {
    const auto half =
        shape.part == Part::lower ? VendorProduct::Part::lower : VendorProduct::Part::upper;
    const VendorProduct product{.part = shape.is_half() ? half : VendorProduct::Part::all,
                                .input = shape.a.dtype,
                                .output = shape.c.dtype,
                                .tf32 = tf32 && shape.a.dtype == DType::f32,
                                .m = static_cast<int>(shape.m()),
                                .n = static_cast<int>(shape.n()),
                                .k = static_cast<int>(shape.k()),
                                .batches = static_cast<int>(shape.batches()),
                                .a = *as_blas_matrix(shape.a),
                                .b = *transpose_as_blas_matrix(shape.b),
                                .c = *as_blas_matrix(shape.c)};
    Program program;
    const Argument workspace = shape.device.is_cuda()
                                   ? Argument(program.scratch(VendorProduct::kWorkspaceBytes))
                                   : Index{0};
    program.steps.emplace_back(VendorCall{
        product,
        {shape.a.buffer, shape.b.buffer, shape.c.buffer, ScalarRef{"alpha", shape.accumulator},
         ScalarRef{"beta", shape.accumulator}, workspace}});
    return program;
  }
};

}  // namespace

void offer_vendor(Catalog<Shape>& catalog, bool tf32) {
  if (catalog.shape().device.vendor) catalog.offer(Vendor{tf32});
}

}  // namespace accy::matmul
