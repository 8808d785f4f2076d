#include "tools/python/native/numpy.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <bit>
#include <span>

#include "tools/python/native/errors.hpp"

namespace accy::python::numpy {
namespace {

constexpr const char* kBfloat16 = "bfloat16";

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object as_object(PyArray_Descr* descriptor) {
  return checked(reinterpret_cast<PyObject*>(descriptor));
}

int type_number(DType dtype) {
  constexpr int kNumbers[] = {NPY_BOOL,   NPY_INT8,    NPY_INT16,  NPY_INT32,  NPY_INT64,
                              NPY_UINT8,  NPY_UINT16,  NPY_UINT32, NPY_UINT64, NPY_FLOAT16,
                              NPY_NOTYPE, NPY_FLOAT32, NPY_FLOAT64};
  if (dtype == DType::bf16) raise(PyExc_TypeError, "accy: NumPy's arrays cannot hold bfloat16");
  return kNumbers[static_cast<int>(dtype)];
}

DType dtype_from(PyArray_Descr* descriptor) {
  switch (descriptor->type_num) {
    case NPY_BOOL: return DType::boolean;
    case NPY_BYTE: return dtype_of<npy_byte>;
    case NPY_SHORT: return dtype_of<npy_short>;
    case NPY_INT: return dtype_of<npy_int>;
    case NPY_LONG: return dtype_of<npy_long>;
    case NPY_LONGLONG: return dtype_of<npy_longlong>;
    case NPY_UBYTE: return dtype_of<npy_ubyte>;
    case NPY_USHORT: return dtype_of<npy_ushort>;
    case NPY_UINT: return dtype_of<npy_uint>;
    case NPY_ULONG: return dtype_of<npy_ulong>;
    case NPY_ULONGLONG: return dtype_of<npy_ulonglong>;
    case NPY_HALF: return DType::f16;
    case NPY_FLOAT: return DType::f32;
    case NPY_DOUBLE: return DType::f64;
    default:
      raise(PyExc_TypeError, "accy takes bool, integers and floats of up to 64 bits, not %S",
            descriptor);
  }
}

Array view_of(nb::object owner) {
  PyArrayObject* array = as_array(owner);
  const DType dtype = dtype_from(PyArray_DESCR(array));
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
  if (PyArray_CheckExact(value.ptr())) {
    if (!dtype && PyArray_ISBEHAVED_RO(as_array(value))) return view_of(nb::borrow(value));
  } else if (is_array(value) &&
             nb::isinstance(value, nb::module_::import_("numpy.ma").attr("MaskedArray"))) {
    raise(PyExc_TypeError, "accy would ignore a masked array's mask; pass its filled() or data");
  }
  PyArray_Descr* wanted = dtype ? PyArray_DescrFromType(type_number(*dtype)) : nullptr;
  return view_of(checked(PyArray_CheckFromAny(value.ptr(), wanted, 0, 0,
                                              NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED, nullptr)));
}

Array allocate(DType dtype, const Dims& shape) {
  nb::object array =
      checked(PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(), type_number(dtype)));
  return {view(PyArray_DATA(as_array(array)), dtype, shape), std::move(array)};
}

void assign(nb::handle from, nb::handle to) {
  if (PyArray_CopyInto(as_array(to), as_array(from)) < 0) throw nb::python_error();
}

nb::object scalar_or_array(nb::object array) {
  return checked(PyArray_Return(as_array(array.release())));
}

DType parse_dtype(nb::handle value) {
  nb::object spelling = nb::borrow(value);
  if (!PyType_Check(value.ptr()) && !PyArray_DescrCheck(value.ptr())) {
    spelling = nb::str(value).attr("rpartition")(".")[2];
    if (spelling.equal(nb::str(kBfloat16))) return DType::bf16;
  }
  PyArray_Descr* descriptor = nullptr;
  PyArray_DescrConverter(spelling.ptr(), &descriptor);
  const nb::object owner = as_object(descriptor);
  return dtype_from(descriptor);
}

nb::str dtype_name(DType dtype) {
  if (dtype == DType::bf16) return nb::str(kBfloat16);
  return nb::str(as_object(PyArray_DescrFromType(type_number(dtype))).attr("name"));
}

void check_axis(std::int64_t axis, int rank) {
  if (-rank <= axis && axis < rank) return;
  const nb::object type = nb::module_::import_("numpy.exceptions").attr("AxisError");
  PyErr_SetObject(type.ptr(), type(axis, rank).ptr());
  throw nb::python_error();
}

}  // namespace accy::python::numpy
