#include "tools/python/native/call.hpp"

#include "accy/ops/copy.hpp"
#include "tools/python/native/dlpack.hpp"
#include "tools/python/native/errors.hpp"
#include "tools/python/native/numpy.hpp"
#include "tools/python/native/quantized.hpp"
#include "tools/python/native/values.hpp"

namespace accy::python {
namespace {

bool is_foreign(nb::handle value) {
  return !numpy::is_array(value) && has_attribute(value, "__dlpack__");
}

std::size_t out_count(nb::handle out) {
  return PyTuple_Check(out.ptr()) ? nb::borrow<nb::tuple>(out).size() : 1;
}

// None where the caller gave none.
nb::handle out_at(nb::handle out, std::size_t index) {
  if (PyTuple_Check(out.ptr())) return PyTuple_GetItem(out.ptr(), index);
  return index == 0 ? out : nb::handle(Py_None);
}

}  // namespace

void wait_for_stream(Device device, void* stream) {
  synchronize(device, stream);
  detail::report_data_errors();
}

Call::Call(const char* op, const Arguments& arguments, const RunOptions& options, nb::handle stream)
    : op_(op), arguments_(arguments), options_(options) {
  detail::report_data_errors();
  // A map can fill `out` from numbers and positions alone.
  if (arguments.inputs.empty() && (arguments.out.is_none() || std::string_view(op) != "map")) {
    raise(PyExc_TypeError, "accy %s: there is no operand", op);
  }
  for (const nb::handle argument : arguments.inputs) note_library(argument, stream);
  const std::size_t outs = arguments.out.is_none() ? 0 : out_count(arguments.out);
  for (std::size_t index = 0; index < outs; ++index)
    note_library(out_at(arguments.out, index), stream);

  tensors_.reserve(input_count() + 2);
  for (const nb::handle argument : arguments.inputs) {
    Array array = read(argument);
    tensors_.push_back(std::move(array.tensor));
    if (!array.owner.is(argument)) input_owners_.push_back(std::move(array.owner));
  }

  if (!arguments.dtype.is_none()) dtype = numpy::parse_dtype(arguments.dtype);
  if (outs == 0 || out_at(arguments.out, 0).is_none()) return;
  first_given_ = read_output(out_at(arguments.out, 0));
  if (const DType given = first_given_->tensor.dtype(); dtype.value_or(given) != given) {
    raise(PyExc_TypeError, "accy %s: dtype is %U, but out holds %U", op,
          numpy::dtype_name(*dtype).ptr(), numpy::dtype_name(given).ptr());
  }
}

void Call::note_library(nb::handle argument, nb::handle stream) {
  if (const Quantized* quantized = as_quantized(argument)) argument = quantized->raw;
  if (numpy::is_array(argument)) {
    if (kind_ == Kind::undecided) kind_ = Kind::numpy;
  } else if (!exchange_.is_valid() && is_foreign(argument)) {
    exchange_ = call_method(import_module("accy._exchange"), "Exchange", argument, stream);
    const nb::object gpu = exchange_.attr("gpu");
    if (!gpu.is_none()) {
      options_.stream = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(exchange_.attr("stream")));
    }
    if (kind_ != Kind::undecided) return;
    kind_ = Kind::foreign;
    if (!gpu.is_none()) device_ = cuda(nb::cast<int>(gpu));
  }
}

Array Call::read(nb::handle argument, std::optional<DType> type) {
  if (const Quantized* quantized = as_quantized(argument)) {
    // On a GPU, only an export orders its library's work before the call's.
    if (quantized->weights.tensor.device() != cpu()) read_foreign(quantized->raw, false);
    return {quantized->weights.tensor, nb::borrow(argument)};
  }
  if (!exchange_.is_valid() || numpy::is_array(argument)) return numpy::read(argument, type);
  if (is_foreign(argument)) return read_foreign(argument, false, type);
  // Lists and numbers follow the arrays to their device.
  Array on_host = numpy::read(argument, type);
  if (device_ == cpu()) return on_host;
  Array array = allocate_temporary(on_host.tensor.dtype(), on_host.tensor.shape());
  {
    const ReleasedGil released;
    copy(on_host.tensor, array.tensor, options_.stream);
  }
  return array;
}

Array Call::read_foreign(nb::handle argument, bool to_write, std::optional<DType> type) {
  const nb::object exported = call_method(exchange_, "export", argument, nb::bool_(to_write));
  if (numpy::is_array(exported)) return numpy::read(exported, type);
  waits_ = waits_ || nb::cast<bool>(exchange_.attr("waits"));
  if (to_write && dlpack::is_copy(exported)) {
    raise(PyExc_BufferError, "accy %s: out exports only a copy, so it cannot be written", op_);
  }
  return dlpack::consume(exported);
}

Array Call::read_output(nb::handle argument) {
  if (as_quantized(argument) != nullptr) {
    raise(PyExc_TypeError, "accy %s: out is %R, but an output cannot be quantised", op_,
          argument.ptr());
  }
  if (!numpy::is_array(argument) && !is_foreign(argument)) {
    raise(PyExc_TypeError, "accy %s: out must be an array, not %U", op_,
          nb::inst_name(argument).ptr());
  }
  Array array = numpy::is_array(argument) ? read(argument) : read_foreign(argument, true);
  const bool is_copy = numpy::is_array(argument) && !array.owner.is(argument);
  if (is_copy ? !nb::cast<bool>(argument.attr("flags").attr("writeable"))
              : !array.tensor.writable()) {
    raise(PyExc_ValueError, "accy %s: out is read-only", op_);
  }
  if (!numpy::is_array(argument)) call_method(exchange_, "writes", argument);
  return array;
}

Array Call::allocate(DType type, const Dims& shape) {
  if (kind_ != Kind::foreign) return numpy::allocate(type, shape);
  nb::object theirs = call_method(exchange_, "empty", to_tuple({shape.data(), shape.size()}),
                                  numpy::dtype_name(type));
  if (theirs.is_none()) return dlpack::allocate(type, shape, device_);
  return {read(theirs).tensor, std::move(theirs)};
}

// accy's own memory is not freed in stream order, so the call must be done with it by then.
Array Call::allocate_temporary(DType type, const Dims& shape) {
  Array array = allocate(type, shape);
  waits_ = waits_ || (device_ != cpu() && dlpack::is_allocation(array.owner));
  return array;
}

void Call::replace(std::size_t index, Array array) {
  input(index) = std::move(array.tensor);
  input_owners_.push_back(std::move(array.owner));
}

void Call::convert(std::size_t index, DType type) {
  Array array = allocate_temporary(type, input(index).shape());
  run_extra(Copy{}, {input(index), array.tensor});
  replace(index, std::move(array));
}

void Call::reread(std::size_t index, DType type) {
  replace(index, read(arguments_.inputs[index], type));
}

void Call::check_on_host(std::size_t index) {
  const nb::handle argument = arguments_.inputs[index];
  if (device_ != cpu() && !numpy::is_array(argument) && !is_foreign(argument)) unchecked_ = index;
}

void Call::check_data(detail::OpView op) const {
  std::vector<Tensor> mixed = tensors_;
  Tensor& input = mixed[*unchecked_];
  const Array on_host = numpy::read(arguments_.inputs[*unchecked_], input.dtype());
  input = on_host.tensor.reshape(input.shape());
  detail::check_data(op, mixed);
}

const Tensor* Call::given_output() const { return first_given_ ? &first_given_->tensor : nullptr; }

void Call::add_outputs(std::span<const Tensor> wanted) {
  const nb::handle out = arguments_.out;
  if (PyTuple_Check(out.ptr()) && out_count(out) != wanted.size()) {
    raise(PyExc_ValueError, "accy %s: out must have %zu arrays, not %zu", op_, wanted.size(),
          out_count(out));
  }
  outputs_.reserve(wanted.size());
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const nb::handle given = out_at(out, index);
    Array array = given.is_none() ? allocate(wanted[index].dtype(), wanted[index].shape())
                  : index == 0    ? *first_given_
                                  : read_output(given);
    tensors_.push_back(std::move(array.tensor));
    outputs_.push_back(
        {std::move(array.owner), given.is_none() ? nb::object() : nb::borrow(given)});
  }
  check_copied_outputs();
}

bool Call::Output::is_copy() const {
  return given.is_valid() && numpy::is_array(given) && !owner.is(given);
}

// The op refuses outputs that overlap, but it sees only the copies.
void Call::check_copied_outputs() const {
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    if (!outputs_[index].is_copy()) continue;
    const nb::handle given = outputs_[index].given;
    if (numpy::may_overlap_itself(given)) {
      raise(PyExc_ValueError, "accy %s: out overlaps itself", op_);
    }
    for (std::size_t other = 0; other < outputs_.size(); ++other) {
      if (other == index || output(other).device() != cpu()) continue;
      const Output& theirs = outputs_[other];
      if (numpy::share_memory(given,
                              theirs.is_copy() ? theirs.given : numpy::bits_of(output(other)))) {
        raise(PyExc_ValueError, "accy %s: the arrays of out overlap", op_);
      }
    }
  }
}

void Call::keep_counted_rows() {
  const Tensor& count = tensors_.back();
  std::int64_t rows = 0;
  if (device_ == cpu()) {
    rows = *static_cast<const std::int64_t*>(count.data());
  } else {
    const ReleasedGil released;
    copy(count, view(&rows, {}), options_.stream);
    detail::report_data_errors();
  }
  outputs_.pop_back();
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    outputs_[index].rows = rows + output(index).shape()[0] - output(0).shape()[0];
  }
}

nb::object Call::result(std::size_t index) {
  auto& [owner, given, rows] = outputs_[index];
  if (outputs_[index].is_copy()) numpy::assign(owner, given);
  // An array that cannot be sliced gets a view of its first rows, as if they were accy's.
  if (given.is_valid() && (!rows || has_attribute(given, "__getitem__"))) {
    owner = given;
  } else if (dlpack::is_allocation(owner)) {
    const Tensor& whole = output(index);
    const Array array{rows ? whole.slice(0, 0, *rows) : whole, owner};
    return call_method(exchange_, "adopt", dlpack::produce(array), numpy::dtype_name(whole.dtype()),
                       nb::bool_(returns_scalars));
  } else if (output(index).rank() == 0 && returns_scalars && kind_ != Kind::foreign) {
    return numpy::scalar_or_array(std::move(owner));
  }
  if (!rows) return std::move(owner);
  return call_method(owner, "__getitem__", nb::slice(*rows));
}

nb::object Call::results() {
  if (exchange_.is_valid() && !arguments_.out.is_none()) call_method(exchange_, "write_back");
  if (outputs_.size() == 1) return result(0);
  nb::list all;
  for (std::size_t index = 0; index < outputs_.size(); ++index) all.append(result(index));
  return nb::tuple(all);
}

}  // namespace accy::python
