// accy._native: an entry for each op, made from its OpTraits.
#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <string>

#include "accy/error.hpp"
#include "tools/python/native/conventions.hpp"
#include "tools/python/native/dlpack.hpp"
#include "tools/python/native/function.hpp"
#include "tools/python/native/quantized.hpp"

namespace accy::python {
namespace {

// Sort's `kind` chooses nothing here, but a misspelt one is refused. NumPy reads only the first
// letter.
void check_sort_kind(nb::handle kind) {
  if (kind.is_none()) return;
  std::string_view word;
  if (PyBytes_Check(kind.ptr())) {
    word = PyBytes_AsString(kind.ptr());
  } else {
    parse("kind", kind, word);
  }
  if (word.find_first_of("qmhsQMHS") != 0) {
    raise(PyExc_ValueError,
          "accy: kind is %R, which is none of quicksort, mergesort, heapsort and stable",
          kind.ptr());
  }
}

template <Operation Op>
nb::object call_op(const Arguments& arguments) {
  Op op;
  Axes axes;
  RunOptions options;
  nb::handle stream = Py_None;
  for (const auto& [name, value] : arguments.keywords) {
    if (name == "axis") {
      axes.axis = value;
    } else if (name == "keepdims") {
      parse("keepdims", value, axes.keepdims);
    } else if (name == "kind") {
      check_sort_kind(value);
    } else if (name == "stream") {
      stream = value;
    } else if (name == "kernel") {
      parse("kernel", value, options.kernel);
    } else if (name == "deterministic") {
      parse("deterministic", value, options.deterministic);
    } else if (!set_field(op, name, value)) {
      raise(PyExc_TypeError, "the op has no field %s", std::string(name).c_str());
    }
  }

  Call call(c_string(detail::OpTraits<Op>::name), arguments, options, stream);
  apply_axes(op, call, axes);
  adapt_inputs(op, call);
  add_outputs(op, call, axes);
  call.run(op);
  if constexpr (Counted<Op>) call.keep_counted_rows();
  return call.results();
}

template <Operation... Ops>
void bind_ops(nb::module_& module) {
  nb::dict ops;
  const auto add = [&](std::string name, Entry entry, const nb::list& fields) {
    std::ranges::replace(name, '-', '_');
    const auto make = [entry](const char* function, const char* doc, const nb::list& parameters) {
      return make_function(entry, function, doc, parameters);
    };
    ops[name.c_str()] = nb::make_tuple(fields, nb::cpp_function(make));
  };
  (add(std::string(detail::OpTraits<Ops>::name), call_op<Ops>, describe_fields<Ops>()), ...);
  module.attr("ops") = ops;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  }
}

nb::dict counters() {
  const Stats now = stats();
  nb::dict named;
  named["compiled"] = now.compiled;
  named["cache_hits"] = now.cache_hits;
  named["tuned"] = now.tuned;
  named["planned"] = now.planned;
  named["ptx_fallbacks"] = now.ptx_fallbacks;
  return named;
}

void wait_for_handle(int gpu, std::uintptr_t stream) {
  wait_for_stream(cuda(gpu), reinterpret_cast<void*>(stream));
}

nb::tuple shape_in(nb::handle capsule) {
  const Dims shape = dlpack::consume(capsule).tensor.shape();
  return to_tuple({shape.data(), shape.size()});
}

// A finished copy in accy's memory, as a producer.
nb::object duplicate(nb::handle capsule, bool to_host, std::uintptr_t stream) {
  const Array from = dlpack::consume(capsule);
  const Device device = from.tensor.device();
  const Array to =
      dlpack::allocate(from.tensor.dtype(), from.tensor.shape(), to_host ? cpu() : device);
  {
    const ReleasedGil released;
    copy(from.tensor, to.tensor, reinterpret_cast<void*>(stream));
    wait_for_stream(device, reinterpret_cast<void*>(stream));
  }
  return dlpack::produce(to);
}

void fill_module(nb::module_& module) {
  numpy::import_api();
  nb::set_leak_warnings(false);  // a daemon thread may hold a function at exit
  nb::register_exception_translator(translate);
  bind_ops<Argsort, Attention, Compact, Copy, Einsum, Gather, Herk, Map, Matmul, MatmulTopK, Reduce,
           RunLengthEncode, Scan, Scatter, SearchSorted, SegmentReduce, SegmentSum, Sort, Syrk,
           TakeAlongAxis, TopK>(module);
  bind_quantized(module);

  const nb::call_guard<ReleasedGil> without_gil;
  module.def("stats", counters,
             "Counts of kernels compiled, cache hits and more, since the start.");
  module.def("wait_for_tuning", wait_for_tuning, without_gil,
             "Waits for background tuning and compiling.");
  module.def("warm_up", warm_up, nb::arg("workload_file"), without_gil,
             "Loads or compiles, in parallel, all the kernels of a workload or of a bundle's.");
  module.def("synchronize", wait_for_handle, without_gil);
  module.def("report_data_errors", detail::report_data_errors);
  module.def("shape_in", shape_in);
  module.def("duplicate", duplicate);
  module.def("mark_as_copy", dlpack::mark_as_copy);
  module.attr("version") = ACCY_VERSION;
}

}  // namespace
}  // namespace accy::python

NB_MODULE(_native, module) { accy::python::fill_module(module); }
