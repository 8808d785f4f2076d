// One call from Python: its arguments as tensors, and its results as arrays of their kind.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "accy/data_errors.hpp"
#include "accy/outputs.hpp"
#include "accy/runtime.hpp"
#include "tools/python/native/arguments.hpp"
#include "tools/python/native/gil.hpp"

namespace accy::python {

// Also throws for the thread's bad indices on other streams, whose results this one may have read.
void wait_for_stream(Device device, void* stream);

class Call {
 public:
  Call(const char* op, const Arguments& arguments, const RunOptions& options, nb::handle stream);

  // First, the inputs may be changed.

  const char* op() const { return op_; }
  const Arguments& arguments() const { return arguments_; }
  std::size_t input_count() const { return arguments_.inputs.size(); }
  Tensor& input(std::size_t index) { return tensors_.at(index); }
  // Replaces an input by a row-major copy of that type.
  void convert(std::size_t index, DType dtype);
  // Reads an input that is no array again, as that type.
  void reread(std::size_t index, DType dtype);

  std::optional<DType> dtype;  // of the first output, if it is to be allocated

  // Then come the outputs.

  // The first of them, if the caller gave it.
  const Tensor* given_output() const;
  Tensors inputs() const { return std::span(tensors_).first(input_count()); }
  // Allocates those that the caller did not give. A lone `out` is the first.
  void add_outputs(std::span<const Tensor> wanted);
  const Tensor& output(std::size_t index) const { return tensors_[input_count() + index]; }

  template <Operation Op>
  void run(const Op& op) {
    if (unchecked_) check_data({detail::OpTraits<Op>::name, detail::field_values(op)});
    const ReleasedGil released;
    detail::report_data_errors();  // copying a list to the GPU has waited
    accy::run(op, tensors_, options_);
    if (waits_) wait_for_stream(device_, options_.stream);
  }
  // Runs another op on the call's stream, and does not wait.
  template <Operation Op>
  void run_extra(const Op& op, Tensors tensors) const {
    const ReleasedGil released;
    accy::run(op, tensors, {.stream = options_.stream});
  }
  // If that input came as a list or a number, `run` refuses bad values before a GPU meets them.
  void check_on_host(std::size_t index);

  // Last, the results.

  // The last output is a count, and no result. Of each other, this keeps as many rows as that, and
  // as many more as it has beyond the first output's.
  void keep_counted_rows();
  bool returns_scalars = true;  // in place of NumPy arrays with no axes
  nb::object results();

 private:
  struct Output {
    nb::object owner;
    nb::object given{};  // the caller's array, of which the owner may be a well-behaved copy
    std::optional<std::int64_t> rows{};  // if only its first are the result

    bool is_copy() const;
  };

  void check_data(detail::OpView op) const;
  // Settles the results' kind, the device and the stream, from the first arrays.
  void note_library(nb::handle argument, nb::handle stream);
  Array read(nb::handle argument, std::optional<DType> type = {});
  Array read_foreign(nb::handle argument, bool to_write, std::optional<DType> type = {});
  Array read_output(nb::handle argument);
  void check_copied_outputs() const;
  Array allocate(DType type, const Dims& shape);
  Array allocate_temporary(DType type, const Dims& shape);
  void replace(std::size_t index, Array array);
  nb::object result(std::size_t index);

  const char* op_;
  const Arguments& arguments_;
  RunOptions options_;
  Device device_ = cpu();
  bool waits_ = false;  // for the stream, before the call returns
  // The first array among the arguments decides the results' kind. A foreign array is any other
  // library's, which comes through DLPack.
  enum class Kind { undecided, numpy, foreign } kind_ = Kind::undecided;
  nb::object exchange_;  // an accy._exchange.Exchange, if any array is not NumPy's

  std::vector<Tensor> tensors_;
  std::vector<nb::object> input_owners_;  // of those that the arguments do not keep alive
  std::vector<Output> outputs_;
  std::optional<Array> first_given_;
  std::optional<std::size_t> unchecked_;  // the input to check on the host
};

}  // namespace accy::python
