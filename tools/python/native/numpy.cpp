#include "tools/python/native/numpy.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <string_view>
#include <vector>

#include "tools/python/native/errors.hpp"
#include "tools/python/native/gil.hpp"

namespace accy::python::numpy {
namespace {

// NumPy itself has no such type. The package ml_dtypes adds it.
constexpr std::string_view kBfloat16 = type_info(DType::bf16).numpy_name;

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object as_object(PyArray_Descr* descriptor) {
  return checked(reinterpret_cast<PyObject*>(descriptor));
}

// A new reference.
PyArray_Descr* descriptor_of(DType dtype) {
  static std::array<PyArray_Descr*, detail::kTypeTable.size()> known{};  // under the GIL
  PyArray_Descr*& descriptor = known[static_cast<std::size_t>(dtype)];
  if (descriptor == nullptr &&
      PyArray_DescrConverter(dtype_name(dtype).ptr(), &descriptor) != NPY_SUCCEED) {
    PyErr_Clear();
    raise(PyExc_TypeError, "accy: NumPy's arrays can hold %S only after `import ml_dtypes`",
          dtype_name(dtype).ptr());
  }
  Py_INCREF(reinterpret_cast<PyObject*>(descriptor));
  return descriptor;
}

bool is_bfloat16(PyArray_Descr* descriptor) {
  const nb::object name = checked(PyType_GetName(descriptor->typeobj));
  return PyDataType_ELSIZE(descriptor) == 2 && nb::borrow<nb::str>(name).c_str() == kBfloat16;
}

DType dtype_from(PyArray_Descr* descriptor) {
  if (PyDataType_ISNUMBER(descriptor)) {
    const auto dtype = detail::find_type([&](const detail::TypeInfo& type) {
      return type.block_bytes == PyDataType_ELSIZE(descriptor) &&
             type.numpy_code.starts_with(descriptor->kind);
    });
    if (dtype) return *dtype;
  }
  if (is_bfloat16(descriptor)) return DType::bf16;
  raise(PyExc_TypeError,
        "accy takes bool, integers and floats of up to 64 bits, complex64 and complex128, not %S",
        descriptor);
}

// A complex field of records is aligned with a stride that only a part's size divides.
bool has_whole_strides(PyArrayObject* array) {
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) > 1 && PyArray_STRIDE(array, axis) % PyArray_ITEMSIZE(array) != 0)
      return false;
  }
  return true;
}

// Quick for other subclasses too, such as the numpy.memmap in which weights come.
bool is_masked(nb::handle array) {
  if (PyArray_CheckExact(array.ptr())) return false;
  static nb::handle masked_class;  // under the GIL
  if (!masked_class) masked_class = nb::getattr(import_module("numpy.ma"), "MaskedArray").release();
  return PyObject_TypeCheck(array.ptr(), reinterpret_cast<PyTypeObject*>(masked_class.ptr())) != 0;
}

// The array is aligned.
Array view_of(nb::object owner) {
  const DType dtype = dtype_from(PyArray_DESCR(as_array(owner)));
  if (is_complex(dtype) && !has_whole_strides(as_array(owner))) {
    owner = checked(
        may_switch_threads([&] { return PyArray_NewCopy(as_array(owner), NPY_KEEPORDER); }));
  }
  PyArrayObject* array = as_array(owner);
  const Dims shape = std::span(PyArray_DIMS(array), PyArray_NDIM(array));
  Dims strides = std::span(PyArray_STRIDES(array), PyArray_NDIM(array));
  for (std::int64_t& stride : strides) stride >>= std::countr_zero(size_of(dtype));
  return {{PyArray_DATA(array), PyArray_ISWRITEABLE(array) != 0, dtype, shape, &strides, cpu()},
          std::move(owner)};
}

}  // namespace

void import_api() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_array(nb::handle value) { return PyArray_Check(value.ptr()); }

Array read(nb::handle value, std::optional<DType> dtype) {
  if (is_array(value)) {
    if (is_masked(value)) {
      raise(PyExc_TypeError, "accy would ignore a masked array's mask; pass its filled() or data");
    }
    if (!dtype && PyArray_ISBEHAVED_RO(as_array(value))) return view_of(nb::borrow(value));
  }
  PyArray_Descr* wanted = dtype ? descriptor_of(*dtype) : nullptr;
  nb::object array = checked(may_switch_threads([&] {
    return PyArray_CheckFromAny(value.ptr(), wanted, 0, 0, NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED,
                                nullptr);
  }));
  if (PyArray_NDIM(as_array(array)) > 0 && has_attribute(value, "null_count")) {
    call_method(import_module("accy._exchange"), "check_nulls", value, array);
  }
  return view_of(std::move(array));
}

Array allocate(DType dtype, const Dims& shape) {
  nb::object array = checked(PyArray_SimpleNewFromDescr(static_cast<int>(shape.size()),
                                                        shape.data(), descriptor_of(dtype)));
  return {view(PyArray_DATA(as_array(array)), dtype, shape), std::move(array)};
}

void assign(nb::handle from, nb::handle to) {
  if (may_switch_threads([&] { return PyArray_CopyInto(as_array(to), as_array(from)); }) < 0) {
    throw nb::python_error();
  }
}

nb::object bits_of(const Tensor& tensor) {
  const auto bytes = static_cast<int>(size_of(tensor.dtype()));
  Dims strides = tensor.strides();
  for (std::int64_t& stride : strides) stride *= bytes;
  return checked(PyArray_New(&PyArray_Type, tensor.rank(), tensor.shape().data(), NPY_VOID,
                             strides.data(), tensor.data(), bytes, 0, nullptr));
}

bool share_memory(nb::handle a, nb::handle b) {
  return call_method(import_module("numpy"), "shares_memory", a, b).is(Py_True);
}

bool may_overlap_itself(nb::handle array) {
  PyArrayObject* items = as_array(array);
  if (PyArray_SIZE(items) == 0) return false;
  std::vector<std::pair<npy_intp, npy_intp>> axes;
  for (int axis = 0; axis < PyArray_NDIM(items); ++axis) {
    const npy_intp size = PyArray_DIM(items, axis);
    if (size > 1) axes.emplace_back(std::abs(PyArray_STRIDE(items, axis)), size);
  }
  std::ranges::sort(axes);
  npy_intp span = PyArray_ITEMSIZE(items);
  for (const auto& [stride, size] : axes) {
    if (stride < span) return true;
    span += stride * (size - 1);
  }
  return false;
}

nb::object scalar_or_array(nb::object array) {
  return checked(PyArray_Return(as_array(array.release())));
}

DType parse_dtype(nb::handle value) {
  nb::object spelling = nb::borrow(value);
  if (!PyType_Check(value.ptr()) && !PyArray_DescrCheck(value.ptr())) {
    spelling = nb::str(value).attr("rpartition")(".")[2];
    if (spelling.equal(dtype_name(DType::bf16))) return DType::bf16;
  }
  PyArray_Descr* descriptor = nullptr;
  PyArray_DescrConverter(spelling.ptr(), &descriptor);
  const nb::object owner = as_object(descriptor);
  return dtype_from(descriptor);
}

nb::str dtype_name(DType dtype) {
  const std::string_view name =
      is_quantized(dtype) ? type_info(dtype).name : type_info(dtype).numpy_name;
  return nb::str(name.data(), name.size());
}

void check_axis(std::int64_t axis, int rank) {
  if (-rank <= axis && axis < rank) return;
  const nb::object error =
      call_method(import_module("numpy.exceptions"), "AxisError", nb::int_(axis), nb::int_(rank));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

}  // namespace accy::python::numpy
