#include "tools/python/native/values.hpp"

#include <algorithm>

#include "tools/python/native/errors.hpp"

namespace accy::python {
namespace {

[[noreturn]] void refuse_type(const char* name, const char* wanted, nb::handle value) {
  raise(PyExc_TypeError, "accy: %s must be %s, not %U", name, wanted, nb::inst_name(value).ptr());
}

nb::str to_str(std::string_view text) { return nb::str(text.data(), text.size()); }

nb::list to_list(std::span<const std::string_view> words) {
  nb::list list;
  for (const std::string_view word : words) list.append(to_str(word));
  return list;
}

}  // namespace

void parse(const char* name, nb::handle value, bool& field) {
  // "false" would be true.
  if (PyUnicode_Check(value.ptr())) refuse_type(name, "a bool", value);
  const int truth = PyObject_IsTrue(value.ptr());
  if (truth < 0) throw nb::python_error();
  field = truth != 0;
}

void parse(const char* name, nb::handle value, std::int64_t& field) {
  if (PyIndex_Check(value.ptr()) == 0) refuse_type(name, "an integer", value);
  int overflow = 0;
  field = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow != 0) raise(PyExc_OverflowError, "accy: %s does not fit in 64 bits", name);
  if (field == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
}

void parse(const char* name, nb::handle value, Scalar& field) {
  if (PyNumber_Check(value.ptr()) == 0) refuse_type(name, "a number", value);
  // Integers stay exact. Scalars of array libraries give theirs by item().
  // Asking Python's own numbers for it would cost an exception.
  const bool is_plain = PyLong_CheckExact(value.ptr()) || PyFloat_CheckExact(value.ptr());
  const nb::object number =
      !is_plain && nb::hasattr(value, "item") ? value.attr("item")() : nb::borrow(value);
  if (std::int64_t integer = 0; nb::try_cast(number, integer, false)) {
    field = integer;
  } else if (std::uint64_t large = 0; nb::try_cast(number, large, false)) {
    field = large;
  } else if (PyComplex_Check(number.ptr())) {
    field =
        Scalar::complex(PyComplex_RealAsDouble(number.ptr()), PyComplex_ImagAsDouble(number.ptr()));
  } else if (double real = 0; nb::try_cast(number, real)) {
    field = real;
  } else {
    refuse_type(name, "a real or complex number", value);
  }
}

void parse(const char* name, nb::handle value, std::optional<Scalar>& field) {
  value.is_none() ? field.reset() : parse(name, value, field.emplace());
}

void parse(const char* name, nb::handle value, std::string_view& field) {
  if (!PyUnicode_Check(value.ptr())) refuse_type(name, "a str", value);
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  field = {text, static_cast<std::size_t>(size)};
}

void parse(const char* name, nb::handle value, Dims& field) {
  const auto add = [&](nb::handle item) {
    std::int64_t integer = 0;
    parse(name, item, integer);
    field.push_back(integer);
  };
  field = {};
  if (!PyTuple_Check(value.ptr()) && !PyList_Check(value.ptr())) return add(value);
  for (const nb::handle item : value) add(item);
}

int parse_choice(const char* name, nb::handle value, std::span<const std::string_view> choices) {
  std::string_view word;
  parse(name, value, word);
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    raise(PyExc_ValueError, "accy: %s is %R, which is none of %R", name, value.ptr(),
          to_list(choices).ptr());
  }
  return static_cast<int>(found - choices.begin());
}

nb::tuple describe_field(std::string_view name, std::string_view help,
                         const detail::FieldValue& value,
                         std::span<const std::string_view> choices) {
  const auto entry = [&](const auto& annotation, const auto& default_value) {
    return nb::make_tuple(to_str(name), annotation, default_value, to_str(help));
  };
  if (const auto* flag = std::get_if<bool>(&value)) return entry("bool", *flag);
  if (const auto* number = std::get_if<Scalar>(&value)) {
    return entry("complex", number->as<double>());
  }
  if (std::holds_alternative<std::monostate>(value)) return entry("float | None", nb::none());
  if (const auto* text = std::get_if<std::string_view>(&value)) return entry("str", to_str(*text));
  if (const auto* list = std::get_if<detail::Integers>(&value)) {
    return entry("int | tuple[int, ...]", to_tuple(*list));
  }
  const auto integer = std::get<std::int64_t>(value);
  if (choices.empty()) return entry("int", integer);
  return entry(nb::str("Literal{}").format(to_list(choices)), to_str(choices[integer]));
}

nb::tuple to_tuple(detail::Integers integers) {
  nb::list list;
  for (const std::int64_t integer : integers) list.append(integer);
  return nb::tuple(list);
}

}  // namespace accy::python
