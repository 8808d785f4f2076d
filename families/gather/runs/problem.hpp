// A RunLengthEncode, and its tuning key. It is a compaction whose mask is the **heads**: the
// elements that differ from the one before.
#pragma once

#include "accy/ops/run_length_encode.hpp"
#include "families/common/definition.hpp"
#include "families/common/kernel_builder.hpp"
#include "families/common/types.hpp"

namespace accy::gathering {

struct RunsShape {
  // The runs are data, so costs take one element in so many to be a head.
  static constexpr double kMeanRun = 4;

  explicit RunsShape(const Request& request)
      : device(request.device),
        x(request.operands[0]),
        values(request.operands[1]),
        offsets(request.operands[2]),
        count_type(request.operands[3].dtype) {}

  DeviceInfo device;
  Operand x;
  Operand values;
  Operand offsets;
  DType count_type;

  Index length() const { return x.shape[0]; }
  double traffic() const {
    const auto head_bytes = double(bytes_of(values.dtype) + bytes_of(offsets.dtype));
    return double(length()) * (double(bytes_of(x.dtype)) + head_bytes / kMeanRun);
  }

  ProblemKey key() const {
    return {.operation = formatted("values={} offsets={}", values.dtype, offsets.dtype),
            .dtype = x.dtype,
            .extents = {std::max<Index>(length(), 1)}};
  }

  // What kernels/runs.hpp needs.
  KernelBuilder kernel(std::string_view file) const {
    DType in_type = x.dtype;
    DType out_type = values.dtype;
    if (is_integer(in_type)) simplify_cast(in_type, out_type);
    KernelBuilder builder(device, file);
    builder.type("In", in_type)
        .type("Out", out_type)
        .type("Offset", offsets.dtype)
        .pointer("x", "const In", BufferRef::of_operand(0))
        .pointer("values", "Out", BufferRef::of_operand(1))
        .pointer("offsets", "Offset", BufferRef::of_operand(2))
        .pointer("count", "void", BufferRef::of_operand(3))
        .index("count_bytes", bytes_of(count_type))
        .index("length", length())
        .index("value_step", values.strides[0])
        .index("offset_step", offsets.strides[0]);
    return builder;
  }
};

// It needs x contiguous.
void offer_cpu_algorithms(Catalog<RunsShape>& catalog);
void offer_cuda_algorithms(Catalog<RunsShape>& catalog);

Testing<RunLengthEncode> run_length_encode_testing();

}  // namespace accy::gathering
