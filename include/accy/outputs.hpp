// The shapes and types of results, for callers that allocate them.
#pragma once

#include <optional>
#include <vector>

#include "accy/export.hpp"
#include "accy/op.hpp"
#include "accy/tensor.hpp"

namespace accy {

namespace detail {
ACCY_API std::vector<Tensor> outputs_of(OpView op, Tensors inputs, std::optional<DType> dtype);
}  // namespace detail

// The outputs that `op` takes after these inputs: row-major, on their device, with null pointers.
// They have NumPy's types, unless `dtype` gives the first one's. Reads no data.
template <Operation Op>
std::vector<Tensor> outputs_of(const Op& op, Tensors inputs, std::optional<DType> dtype = {}) {
  return detail::outputs_of({detail::OpTraits<Op>::name, detail::field_values(op)}, inputs, dtype);
}

// NumPy's result_type: the type to Copy operands to before they are multiplied together.
ACCY_API DType result_type(Tensors tensors);

}  // namespace accy
