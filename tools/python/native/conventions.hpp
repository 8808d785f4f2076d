// Where NumPy's conventions are not an op's own: promotion, `axis=None`, `keepdims` and the like.
// Each is a Copy or another view, as a C++ caller would write it. Most ops need no line here.
#pragma once

#include <algorithm>

#include "accy/accy.hpp"
#include "tools/python/native/call.hpp"
#include "tools/python/native/errors.hpp"
#include "tools/python/native/numbers.hpp"
#include "tools/python/native/numpy.hpp"
#include "tools/python/native/values.hpp"

namespace accy::python {

// The keywords `axis` and `keepdims`, as NumPy takes them.
struct Axes {
  nb::handle axis = Py_None;
  bool keepdims = false;
};

// Quantised weights are never decoded unasked: the op takes them as they are, or refuses them.
inline void cast(Call& call, std::size_t input, DType dtype) {
  const DType own = call.input(input).dtype();
  if (own != dtype && !is_quantized(own)) call.convert(input, dtype);
}

// NumPy casts to `dtype` before it adds, and accy after. Only for floats is that the same. Complex
// terms stay, so that it is the op that refuses a real `dtype`.
inline DType term_type(const Call& call, DType input) {
  if (!call.dtype || is_floating(parts_of(*call.dtype)) || is_complex(input)) return input;
  return promoted(input, *call.dtype) == *call.dtype ? input : *call.dtype;
}

inline void cast_terms(Call& call) { cast(call, 0, term_type(call, call.input(0).dtype())); }

// The first inputs, which are multiplied together, may have any types. They are cast only if all
// are bool, or if `dtype` narrows them by more than wrapping. With an epilogue, `dtype` is its own,
// and beside quantised weights, which cannot be cast, it is the result's alone.
inline void cast_factors(Call& call, std::size_t count, bool multiplied, bool epilogue = false) {
  const Tensors factors = call.inputs().first(count);
  if (std::ranges::any_of(factors, is_quantized, &Tensor::dtype)) return;
  const DType usual = result_type(factors);
  DType common = epilogue ? usual : term_type(call, usual);
  const bool wraps = is_integer(usual) && is_integer(common);
  if (wraps || (common == usual && common != DType::boolean)) return;
  if (common == DType::boolean && multiplied) {
    const Tensor* out = call.given_output();
    call.dtype = out != nullptr ? out->dtype() : call.dtype.value_or(DType::boolean);
    // A count of true products must not wrap round to zero.
    common = call.dtype == DType::boolean ? DType::f64 : *call.dtype;
  }
  for (std::size_t input = 0; input < count; ++input) cast(call, input, common);
}

inline void cast_indices(Call& call, const char* name, std::size_t input = 1) {
  const Tensor& indices = call.input(input);
  const bool whole = is_integer(indices.dtype()) || indices.dtype() == DType::boolean;
  if (!whole && indices.size() != 0) {  // NumPy reads an empty list as floats
    raise(PyExc_TypeError, "accy %s: %s must be integers, not %U", call.op(), name,
          numpy::dtype_name(indices.dtype()).ptr());
  }
  if (indices.dtype() != DType::i32) cast(call, input, DType::i64);
  call.check_on_host(input);
}

inline void flatten(Call& call, std::size_t input) {
  Tensor& tensor = call.input(input);
  if (is_quantized(tensor.dtype())) tensor = tensor.reshape({tensor.size()});
  if (tensor.rank() == 1) return;
  if (tensor.strides() != view(nullptr, tensor.dtype(), tensor.shape()).strides()) {
    call.convert(input, tensor.dtype());
  }
  tensor = view(tensor.data(), tensor.dtype(), {tensor.size()}, tensor.device());
}

inline void require_out_for_beta(const Call& call, Scalar beta) {
  if ((beta.as<double>() != 0 || beta.imag() != 0) && call.given_output() == nullptr) {
    raise(PyExc_ValueError, "accy %s: beta scales what out holds, but there is no out", call.op());
  }
}

// A call takes the three steps below. Each has a default, which an overload for an op replaces.

// 1. `axis`.

template <class Op>
concept AlongAnAxis = requires(Op op) { op.axis; };

template <class Op>
concept TakesByIndex = std::same_as<Op, Gather> || std::same_as<Op, TakeAlongAxis>;

inline void apply_axes(auto& /*op*/, Call& /*call*/, Axes& /*axes*/) {}

template <AlongAnAxis Op>
void apply_axes(Op& op, Call& call, Axes& axes) {
  // To all of NumPy's functions but sort, a scalar is a vector of one element.
  if (axes.axis.is_none() || (call.input(0).rank() == 0 && !std::is_same_v<Op, Sort>)) {
    const std::size_t alike = TakesByIndex<Op> ? 1 : call.input_count();
    for (std::size_t input = 0; input < alike; ++input) flatten(call, input);
  }
  if (!axes.axis.is_none()) parse("axis", axes.axis, op.axis);
  numpy::check_axis(op.axis, call.input(0).rank());
}

// Its axis is one of the broadcast operands and out.
inline void apply_axes(Map& op, Call& call, Axes& axes) {
  parse("axis", axes.axis, op.axis);
  if (op.axis == Map{}.axis) return;
  int rank = call.given_output() != nullptr ? call.given_output()->rank() : 0;
  for (const Tensor& input : call.inputs()) rank = std::max(rank, input.rank());
  numpy::check_axis(op.axis, rank);
}

// Its axis is one of out, which cannot be flattened in place.
inline void apply_axes(Scatter& op, Call& call, Axes& axes) {
  if (call.given_output() == nullptr) raise(PyExc_TypeError, "accy scatter: out must be an array");
  parse("axis", axes.axis, op.axis);
  numpy::check_axis(op.axis, call.given_output()->rank());
}

inline void apply_axes(Reduce& op, Call& call, Axes& axes) {
  if (axes.axis.is_none()) return;
  parse("axis", axes.axis, op.axes);
  Tensor& x = call.input(0);
  // NumPy lets a scalar have the axis 0 or -1.
  if (x.rank() == 0 && (op.axes == Dims{0} || op.axes == Dims{-1})) op.axes = {};
  for (const std::int64_t axis : op.axes) numpy::check_axis(axis, x.rank());
  if (!op.axes.empty()) return;
  // No axes means none to NumPy and all to Reduce, so this totals a new one of size 1.
  Dims shape = x.shape();
  shape.push_back(1);
  x = x.reshape(shape);
  op.axes = {-1};
  axes.keepdims = false;
}

// 2. The inputs' types.

inline void adapt_inputs(const auto& /*op*/, Call& /*call*/) {}

inline void adapt_inputs(const Matmul& op, Call& call) {
  require_out_for_beta(call, op.beta);
  cast_factors(call, 2, true, !op.epilogue.empty());
  weaken_numbers(op, call);
}

inline void adapt_inputs(const MatmulTopK& op, Call& call) {
  adapt_inputs(Matmul{.epilogue = op.epilogue}, call);
}

template <class Op>
concept OfOneHalf = requires(Op op) { op.uplo; };

template <OfOneHalf Op>
void adapt_inputs(const Op& op, Call& call) {
  require_out_for_beta(call, op.beta);
  cast_factors(call, 1, true);
}

inline void adapt_inputs(const Einsum& /*op*/, Call& call) {
  cast_factors(call, call.input_count(), call.input_count() > 1);
}

inline void adapt_inputs(const Scan& /*op*/, Call& call) {
  cast_terms(call);
  if (call.input_count() == 2 && call.input(1).dtype() != DType::u8) cast(call, 1, DType::boolean);
}

inline void adapt_inputs(const Reduce& /*op*/, Call& call) { cast_terms(call); }

template <class Op>
  requires std::same_as<Op, SegmentSum> || std::same_as<Op, SegmentReduce>
void adapt_inputs(const Op& /*op*/, Call& call) {
  cast_terms(call);
  cast_indices(call, "offsets");
}

template <class Op>
  requires std::same_as<Op, Sort> || std::same_as<Op, Argsort> || std::same_as<Op, TopK>
void adapt_inputs(const Op& /*op*/, Call& call) {
  if (const DType keys = call.input(0).dtype(); is_complex(keys)) {
    raise(PyExc_TypeError, "accy %s: the keys are %U, but complex numbers have no order", call.op(),
          numpy::dtype_name(keys).ptr());
  }
}

// NumPy's take reads bools as 0 and 1. Elsewhere the caller means a mask.
inline void refuse_mask(Call& call) {
  if (call.input(1).dtype() != DType::boolean) return;
  raise(PyExc_TypeError, "accy %s: indices must be integers, not a mask of bools", call.op());
}

inline void adapt_inputs(const Gather& /*op*/, Call& call) { cast_indices(call, "indices"); }

inline void adapt_inputs(const TakeAlongAxis& /*op*/, Call& call) {
  refuse_mask(call);
  cast_indices(call, "indices");
}

inline void adapt_inputs(const Scatter& /*op*/, Call& call) {
  refuse_mask(call);
  cast_indices(call, "indices");
  // As in NumPy, a Python int takes an integer out's type, which must hold it.
  const DType out = call.given_output()->dtype();
  if (is_integer(out) && PyLong_CheckExact(call.arguments().inputs[0].ptr())) call.reread(0, out);
}

inline void adapt_inputs(const Attention& op, Call& call) {
  // The op's field of this name is a bool, and True must not pass for a length of 1.
  if (op.lengths && call.input(3).dtype() == DType::boolean) {
    raise(PyExc_TypeError, "accy %s: lengths must be the counts of keys in use, not bool",
          call.op());
  }
  if (op.lengths) cast_indices(call, "lengths", 3);
  weaken_numbers(op, call);
}

inline void adapt_inputs(const Map& op, Call& call) { weaken_numbers(op, call); }

inline void adapt_inputs(const Copy& /*op*/, Call& call) { call.returns_scalars = false; }

// 3. The outputs.

inline bool has_lone_out(const Call& call) {
  return call.given_output() != nullptr && !PyTuple_Check(call.arguments().out.ptr());
}

template <Operation Op>
void add_default_outputs(const Op& op, Call& call) {
  if (has_lone_out(call)) return call.add_outputs({call.given_output(), 1});
  call.add_outputs(outputs_of(op, call.inputs(), call.dtype));
}

inline void add_outputs(const auto& op, Call& call, const Axes& /*axes*/) {
  add_default_outputs(op, call);
}

template <Operation Op>
void add_pair(const Op& op, Call& call) {
  if (has_lone_out(call)) {
    raise(PyExc_TypeError, "accy %s: there are two results, so out must be a pair", call.op());
  }
  add_default_outputs(op, call);
}

inline void add_outputs(const TopK& op, Call& call, const Axes& /*axes*/) { add_pair(op, call); }

inline void add_outputs(const MatmulTopK& op, Call& call, const Axes& /*axes*/) {
  add_pair(op, call);
}

inline void add_outputs(const Sort& op, Call& call, const Axes& /*axes*/) {
  (call.input_count() == 2 ? add_pair<Sort> : add_default_outputs<Sort>)(op, call);
}

inline void add_outputs(const Reduce& op, Call& call, const Axes& axes) {
  if (!axes.keepdims) return add_default_outputs(op, call);
  Dims shape = call.input(0).shape();
  if (op.axes.empty()) std::ranges::fill(shape, 1);
  for (const std::int64_t axis : op.axes) shape[axis < 0 ? axis + shape.size() : axis] = 1;
  const Tensor kept = outputs_of(op, call.inputs(), call.dtype)[0].reshape(shape);
  call.add_outputs({&kept, 1});
}

template <OfOneHalf Op>
void add_outputs(const Op& op, Call& call, const Axes& /*axes*/) {
  add_default_outputs(op, call);
  if (op.uplo != Uplo::full && call.given_output() == nullptr) {
    call.run_extra(Map{"0"}, {call.output(0)});
  }
}

// Their last output is a count, which is never the caller's.
template <class Op>
concept Counted = std::same_as<Op, Compact> || std::same_as<Op, RunLengthEncode>;

template <Counted Op>
void add_outputs(const Op& op, Call& call, const Axes& /*axes*/) {
  if (PyTuple_Check(call.arguments().out.ptr())) {
    raise(PyExc_TypeError, "accy %s: out must be an array, not a tuple", call.op());
  }
  call.add_outputs(outputs_of(op, call.inputs()));
}

}  // namespace accy::python
