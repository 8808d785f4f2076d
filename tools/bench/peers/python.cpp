#include "tools/bench/peers/python.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <stdexcept>

#include "tools/bench/peers/library.hpp"

namespace accy::bench {
namespace {

using Object = std::shared_ptr<void>;

constexpr const char* kHelpers = R"(
import ctypes, importlib, sys, types
def version_of(module):
    try:
        return importlib.import_module(module).__version__
    except ImportError:
        return ''
def array_at(address, kind, shape, strides):
    import numpy
    dtype = numpy.dtype(kind)
    layout = dict(version=3, data=(address, False), typestr=dtype.str, shape=tuple(shape),
                  strides=tuple(s * dtype.itemsize for s in strides))
    return numpy.asarray(types.SimpleNamespace(__array_interface__=layout))
def set_blas_threads(count):
    ctypes.CDLL(sys.prefix + '/lib/libopenblas.so.0').openblas_set_num_threads(count)
)";

// The few functions of Python's stable interface that are needed, so that no header is.
class Interpreter {
 public:
  // Null if the prefix has no Python.
  static const Interpreter* get() {
    static const Interpreter* const interpreter = []() -> Interpreter* {
      const std::filesystem::path prefix = peer_prefix();
      if (prefix.empty()) return nullptr;
      // Extension modules look for Python's symbols in the global scope.
      void* library = dlopen((prefix / "lib/libpython3.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
      if (library == nullptr) return nullptr;
      setenv("PYTHONHOME", prefix.c_str(), 1);
      return new Interpreter(library);
    }();
    return interpreter;
  }

  // A name space of its own, which has the helpers.
  Object new_scope() const { return owned(function<void*(void*)>("PyDict_Copy")(helpers_.get())); }

  void execute(const std::string& code, const Object& scope) const { run(code, kFile, scope); }
  Object evaluate(const std::string& code, const Object& scope) const {
    return run(code, kExpression, scope);
  }
  void call(const Object& callable) const { release_(checked(call_(callable.get()))); }
  std::string text_of(const Object& text) const {
    return function<const char*(void*, void*)>("PyUnicode_AsUTF8AndSize")(text.get(), nullptr);
  }

 private:
  static constexpr int kFile = 257;
  static constexpr int kExpression = 258;

  explicit Interpreter(void* library)
      : library_(library),
        call_(function<void*(void*)>("PyObject_CallNoArgs")),
        release_(function<void(void*)>("Py_DecRef")) {
    function<void(int)>("Py_InitializeEx")(0);
    helpers_ = owned(function<void*()>("PyDict_New")());
    execute(kHelpers, helpers_);
  }

  template <class Signature>
  Signature* function(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) throw std::runtime_error(std::string("Python has no ") + name);
    return reinterpret_cast<Signature*>(address);
  }

  void* checked(void* result) const {
    if (result != nullptr) return result;
    function<void()>("PyErr_Print")();
    throw std::runtime_error("Python raised an exception");
  }
  Object owned(void* result) const { return {checked(result), release_}; }

  Object run(const std::string& code, int start, const Object& scope) const {
    const Object compiled = owned(function<void*(const char*, const char*, int)>(
        "Py_CompileString")(code.c_str(), "<peer>", start));
    return owned(function<void*(void*, void*, void*)>("PyEval_EvalCode")(compiled.get(),
                                                                         scope.get(), scope.get()));
  }

  void* library_;
  void* (*call_)(void*);
  void (*release_)(void*);
  Object helpers_;
};

// "f32" is NumPy's "f4".
std::string numpy_kind(DType dtype) {
  if (dtype == DType::boolean) return "?";
  if (dtype == DType::bf16) throw std::runtime_error("NumPy has no bf16");
  return fmt::format("{}{}", to_string(dtype)[0], size_of(dtype));
}

}  // namespace

bool has_python_module(const std::string& module) {
  const Interpreter* python = Interpreter::get();
  const std::string version =
      python == nullptr ? ""
                        : python->text_of(python->evaluate(fmt::format("version_of('{}')", module),
                                                           python->new_scope()));
  note_peer(module == "numpy" ? "NumPy" : module, version);
  return !version.empty();
}

std::function<void()> python_function(const PythonCode& code) {
  if (!has_python_module("numpy")) return {};
  const Interpreter* python = Interpreter::get();
  std::string source = fmt::format("import numpy as np\nset_blas_threads({})\n", code.threads);
  for (const auto& [name, tensor] : code.arrays) {
    source += fmt::format("{} = array_at({}, '{}', [{}], [{}])\n", name, tensor.data(),
                          numpy_kind(tensor.dtype()), fmt::join(tensor.shape(), ","),
                          fmt::join(tensor.strides(), ","));
  }
  source += fmt::format("def contender(): {}\n", code.statement);
  const Object scope = python->new_scope();
  python->execute(source, scope);
  return [python, callable = python->evaluate("contender", scope)] { python->call(callable); };
}

}  // namespace accy::bench
