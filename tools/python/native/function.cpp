#include "tools/python/native/function.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "tools/python/native/errors.hpp"
#include "tools/python/native/values.hpp"

namespace accy::python {
namespace {

constexpr std::size_t kMaxParameters = 16;
constexpr std::size_t kMaxInputs = 63;

// The kinds of inspect.Parameter, in their order.
enum class Passing { positional_only, positional_or_keyword, variadic, keyword_only };
// A `flagged` input is optional, and the op has a field of its name that says whether it is there.
enum class Use { input, flagged, inputs, out, dtype, keyword, ignored };
constexpr std::string_view kUses[] = {"input", "flagged", "inputs", "out",
                                      "dtype", "keyword", "ignored"};

struct Parameter {
  nb::object name;
  std::string_view text;
  Passing passing;
  Use use;
  bool required;
  nb::object default_value;  // null for a field, whose default the op knows
};

struct Function {
  Entry entry;
  std::string name;
  std::string doc;
  std::vector<Parameter> parameters{};
  std::size_t positional = 0;  // how many of them may be passed by position, but for *operands
  PyMethodDef definition{};
};

using Values = std::array<PyObject*, kMaxParameters>;

void place_keyword(const Function& function, PyObject* name, PyObject* value, Values& values) {
  std::string_view text;
  parse("a keyword", name, text);
  const auto found = std::ranges::find(function.parameters, text, &Parameter::text);
  if (found == function.parameters.end() || found->passing == Passing::positional_only ||
      found->passing == Passing::variadic) {
    raise(PyExc_TypeError, "%s() got an unexpected keyword argument %R", function.name.c_str(),
          name);
  }
  if (std::exchange(values[found - function.parameters.begin()], value) != nullptr) {
    raise(PyExc_TypeError, "%s() got multiple values for argument %R", function.name.c_str(), name);
  }
}

nb::object call_function(const Function& function, std::span<PyObject* const> by_position,
                         PyObject* names) {
  Values values{};
  const std::size_t placed = std::min(by_position.size(), function.positional);
  std::copy_n(by_position.begin(), placed, values.begin());
  std::span<PyObject* const> rest = by_position.subspan(placed);
  for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_Size(names); ++i) {
    place_keyword(function, PyTuple_GetItem(names, i), by_position.data()[by_position.size() + i],
                  values);
  }

  std::array<nb::handle, kMaxInputs> inputs;
  std::array<Keyword, kMaxParameters> keywords;
  std::size_t input_count = 0;
  std::size_t keyword_count = 0;
  const auto add_input = [&](nb::handle input) {
    if (input_count == kMaxInputs) {
      raise(PyExc_ValueError, "accy %s: the limit is %zu inputs", function.name.c_str(),
            kMaxInputs);
    }
    inputs[input_count++] = input;
  };
  nb::object listed;  // a list could change once the GIL is released
  Arguments arguments{.inputs = {}, .out = Py_None, .dtype = Py_None, .keywords = {}};
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    if (parameter.passing == Passing::variadic) {
      std::ranges::for_each(std::exchange(rest, {}), add_input);
      continue;
    }
    if (values[i] == nullptr && parameter.required) {
      raise(PyExc_TypeError, "%s() needs the argument %R", function.name.c_str(),
            parameter.name.ptr());
    }
    const nb::handle value = values[i] != nullptr ? values[i] : parameter.default_value.ptr();
    if (!value.is_valid()) continue;
    switch (parameter.use) {
      case Use::input:
        if (parameter.required || !value.is_none()) add_input(value);
        break;
      case Use::flagged:
        if (value.is_none()) break;
        add_input(value);
        keywords[keyword_count++] = {parameter.text, Py_True};
        break;
      case Use::inputs:
        if (!PyTuple_Check(value.ptr()) && !PyList_Check(value.ptr())) {
          raise(PyExc_TypeError, "accy %s: %U must be a tuple or a list of arrays",
                function.name.c_str(), parameter.name.ptr());
        }
        listed = nb::tuple(value);
        for (const nb::handle input : nb::borrow<nb::tuple>(listed)) add_input(input);
        break;
      case Use::out: arguments.out = value; break;
      case Use::dtype: arguments.dtype = value; break;
      case Use::keyword: keywords[keyword_count++] = {parameter.text, value}; break;
      case Use::ignored: break;
    }
  }
  if (!rest.empty()) {
    raise(PyExc_TypeError, "%s() takes at most %zu positional arguments", function.name.c_str(),
          function.positional);
  }
  arguments.inputs = std::span(inputs).first(input_count);
  arguments.keywords = std::span(keywords).first(keyword_count);
  return function.entry(arguments);
}

// A built-in function's only state is its `self`. With a module there, it prints and pickles as a
// plain function.
PyModuleDef holder_definition = {PyModuleDef_HEAD_INIT,
                                 "accy",
                                 nullptr,
                                 sizeof(Function*),
                                 nullptr,
                                 nullptr,
                                 nullptr,
                                 nullptr,
                                 nullptr};

const Function*& function_in(PyObject* holder) {
  return *static_cast<const Function**>(PyModule_GetState(holder));
}

PyObject* enter(PyObject* holder, PyObject* const* arguments, Py_ssize_t count, PyObject* names) {
  try {
    return call_function(*function_in(holder), std::span(arguments, count), names).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    set_python_error(error);
  }
  return nullptr;
}

}  // namespace

nb::object make_function(Entry entry, const char* name, const char* doc,
                         const nb::list& parameters) {
  if (parameters.size() > kMaxParameters)
    raise(PyExc_ValueError, "%s has too many parameters", name);
  auto* function = new Function{entry, name, doc};
  for (const nb::handle item : parameters) {
    Parameter parameter{.name = item[0],
                        .text = {},
                        .passing = static_cast<Passing>(nb::cast<int>(item[1])),
                        .use = static_cast<Use>(parse_choice("a use", item[2], kUses)),
                        .required = nb::cast<bool>(item[3]),
                        .default_value = nb::len(item) > 4 ? nb::object(item[4]) : nb::object()};
    parse("a name", parameter.name, parameter.text);
    if (parameter.passing < Passing::variadic) ++function->positional;
    function->parameters.push_back(std::move(parameter));
  }
  function->definition = {function->name.c_str(),
                          reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(enter)),
                          METH_FASTCALL | METH_KEYWORDS, function->doc.c_str()};
  const nb::object holder = checked(PyModule_Create(&holder_definition));
  function_in(holder.ptr()) = function;
  return checked(PyCFunction_NewEx(&function->definition, holder.ptr(), nb::str("accy").ptr()));
}

}  // namespace accy::python
