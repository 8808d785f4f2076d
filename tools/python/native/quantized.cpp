#include "tools/python/native/quantized.hpp"

#include <algorithm>

#include "tools/python/native/dlpack.hpp"
#include "tools/python/native/gil.hpp"
#include "tools/python/native/numpy.hpp"
#include "tools/python/native/values.hpp"

namespace accy::python {
namespace {

PyTypeObject* quantized_class = nullptr;

DType quantized_type(const nb::str& name) {
  const nb::str lowered(call_method(name, "lower"));
  nb::list names;
  const auto dtype = detail::find_type([&](const detail::TypeInfo& type) {
    if (type.kind != detail::TypeKind::quantized) return false;
    names.append(c_string(type.name));
    return lowered.equal(nb::str(c_string(type.name)));
  });
  if (dtype) return *dtype;
  raise(PyExc_ValueError, "accy quantized: the type %R is none of %R", name.ptr(), names.ptr());
}

Array bytes_of(nb::handle raw) {
  if (numpy::is_array(raw) || !has_attribute(raw, "__dlpack__")) return numpy::read(raw);
  const nb::object exchange =
      call_method(import_module("accy._exchange"), "Exchange", raw, nb::none());
  const nb::object exported = call_method(exchange, "export", raw, nb::bool_(false));
  return numpy::is_array(exported) ? numpy::read(exported) : dlpack::consume(exported);
}

Tensor weights_in(const Tensor& bytes, DType dtype) {
  const detail::TypeInfo& type = type_info(dtype);
  const char* const name = c_string(type.name);
  if (bytes.dtype() != DType::u8) {
    raise(PyExc_TypeError, "accy quantized: raw must hold uint8, not %U",
          numpy::dtype_name(bytes.dtype()).ptr());
  }
  const int last = bytes.rank() - 1;
  if (last < 0) raise(PyExc_ValueError, "accy quantized: raw needs an axis of the bytes in a row");
  Dims shape = bytes.shape();
  if (shape[last] % type.block_bytes != 0) {
    raise(PyExc_ValueError,
          "accy quantized: rows of %zd bytes are not whole blocks of %s, which have %d",
          Py_ssize_t{shape[last]}, name, type.block_bytes);
  }
  shape[last] = shape[last] / type.block_bytes * type.block_elements;
  if (bytes.size() == 0) return {bytes.data(), false, dtype, shape, nullptr, bytes.device()};

  Dims strides = bytes.strides();
  if (strides[last] != 1) {
    raise(PyExc_ValueError, "accy quantized: the bytes in a row of %s must be contiguous", name);
  }
  for (int axis = 0; axis < last; ++axis) {
    if (shape[axis] > 1 && strides[axis] % type.block_bytes != 0) {
      raise(PyExc_ValueError,
            "accy quantized: axis %d steps by %zd bytes, which are not whole blocks of %s", axis,
            Py_ssize_t{strides[axis]}, name);
    }
    strides[axis] = strides[axis] / type.block_bytes * type.block_elements;
  }
  return {bytes.data(), false, dtype, shape, &strides, bytes.device()};
}

Quantized quantized(nb::handle raw, const nb::str& name) {
  const DType dtype = quantized_type(name);
  Array bytes = bytes_of(raw);
  return {{weights_in(bytes.tensor, dtype), std::move(bytes.owner)}, nb::borrow(raw)};
}

const Tensor& tensor_of(const Quantized& self) { return self.weights.tensor; }

Quantized viewed_as(const Quantized& self, Tensor tensor) {
  return {{std::move(tensor), self.weights.owner}, self.raw};
}

nb::tuple shape_of(const Quantized& self) {
  return to_tuple({tensor_of(self).shape().data(), tensor_of(self).shape().size()});
}

const char* type_name_of(const Quantized& self) {
  return c_string(type_info(tensor_of(self).dtype()).name);
}

Tensor sliced(const Tensor& tensor, int axis, const nb::slice& range) {
  const auto [start, stop, step, count] = range.compute(tensor.shape()[axis]);
  return count == 0 ? tensor.slice(axis, 0, 0) : tensor.slice(axis, start, stop, step);
}

Tensor indexed(const Tensor& tensor, int axis, nb::handle key) {
  if (PyIndex_Check(key.ptr()) == 0 || PyBool_Check(key.ptr())) {
    raise(PyExc_TypeError,
          "accy: a quantised tensor takes integers, slices and ..., not %U; see accy.gather",
          nb::inst_name(key).ptr());
  }
  std::int64_t index = 0;
  parse("an index", key, index);
  const std::int64_t size = tensor.shape()[axis];
  if (index < -size || index >= size) {
    raise(PyExc_IndexError, "accy: index %zd is out of range for a size of %zd", Py_ssize_t{index},
          Py_ssize_t{size});
  }
  if (index < 0) index += size;
  Dims shape;
  for (int other = 0; other < tensor.rank(); ++other) {
    if (other != axis) shape.push_back(tensor.shape()[other]);
  }
  return tensor.slice(axis, index, index + 1).reshape(shape);
}

// NumPy's basic indexing, without new axes.
Quantized get_item(const Quantized& self, nb::handle key) {
  const nb::tuple keys =
      PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  Tensor tensor = tensor_of(self);
  int axis = 0;
  auto later_keys = static_cast<int>(keys.size());
  for (const nb::handle item : keys) {
    --later_keys;
    if (item.is(Py_Ellipsis)) {
      axis = std::max(axis, tensor.rank() - later_keys);
    } else if (axis == tensor.rank()) {
      raise(PyExc_IndexError, "accy: too many indices for the shape %R", shape_of(self).ptr());
    } else if (PySlice_Check(item.ptr())) {
      tensor = sliced(tensor, axis++, nb::borrow<nb::slice>(item));
    } else {
      tensor = indexed(tensor, axis, item);
    }
  }
  return viewed_as(self, std::move(tensor));
}

Quantized transposed(const Quantized& self, nb::handle axes) {
  if (axes.is_none()) return viewed_as(self, tensor_of(self).transpose());
  Dims order;
  parse("axes", nb::tuple(axes), order);
  return viewed_as(self, tensor_of(self).transpose(order));
}

}  // namespace

const Quantized* as_quantized(nb::handle value) {
  return Py_TYPE(value.ptr()) == quantized_class ? nb::inst_ptr<Quantized>(value) : nullptr;
}

void bind_quantized(nb::module_& module) {
  nb::class_<Quantized> type(module, "Quantized", nb::is_final(),
                             "Weights in one of GGUF's formats. accy.quantized makes them.");
  type.def_prop_ro("shape", shape_of, "In weights.")
      .def_prop_ro("ndim", [](const Quantized& self) { return tensor_of(self).rank(); })
      .def_prop_ro("dtype", type_name_of, "The format's name.")
      .def_prop_ro("T", [](const Quantized& self) { return transposed(self, nb::none()); })
      .def_prop_ro(
          "mT",
          [](const Quantized& self) { return viewed_as(self, tensor_of(self).transpose(-1, -2)); })
      .def("transpose", transposed, nb::arg("axes") = nb::none())
      .def("__len__", [](const Quantized& self) { return tensor_of(self).shape()[0]; })
      .def("__getitem__", get_item, nb::arg("key").none())
      .def("__repr__",
           [](const Quantized& self) {
             return nb::str("<accy.Quantized {} of shape {}>")
                 .format(type_name_of(self), shape_of(self));
           })
      // Or NumPy would take it for a nested sequence.
      .def("__array__", [](const Quantized& self, const nb::args&, const nb::kwargs&) {
        raise(PyExc_TypeError, "accy: NumPy cannot hold %s; accy.copy decodes it",
              type_name_of(self));
      });
  quantized_class = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.def("quantized", quantized, nb::arg("raw"), nb::arg("dtype"),
             "Views uint8 of shape [..., bytes in a row] as weights of a type such as \"q4_0\".");
}

}  // namespace accy::python
