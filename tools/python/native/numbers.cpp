#include "tools/python/native/numbers.hpp"

#include <algorithm>

namespace accy::python {
namespace {

// The type that a map of that text gives by default, for an input of that type; or that of its
// parts.
DType mapped_type(std::string_view text, DType input) {
  return parts_of(outputs_of(Map{text}, {view(nullptr, input, {})})[0].dtype());
}

// The type of the text's floating casts, which count as inputs; bool if it has none.
DType casts_of(std::string_view text) {
  const DType type = mapped_type(text, DType::boolean);
  // A sum or a mean widens bool too, but leaves a float as it is.
  const bool widened = size_of(type) == 8 && mapped_type(text, DType::f32) == DType::f32;
  return widened ? DType::boolean : type;
}

// Whether it has a position, a cast to a long integer or a bit operator, all of which are exact.
bool has_integer_terms(std::string_view text) {
  for (const char* word : {"index", "i32", "u32", "i64", "u64"}) {
    if (text.find(word) != text.npos) return true;
  }
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool doubled = at + 1 < text.size() && text[at + 1] == text[at];
    if (std::string_view(doubled ? "~<>" : "~^&|").find(text[at]) != text.npos) return true;
    if (doubled) ++at;
  }
  return false;
}

// Whether it does nothing but compare. Then nothing wraps, and a wider working type changes no
// result.
bool only_compares(std::string_view text) {
  return text.find_first_of("<>=") != text.npos && text.find_first_of("+-*/%~?,;") == text.npos &&
         text.find("<<") == text.npos && text.find(">>") == text.npos;
}

bool holds(DType integer, nb::handle number) {
  const bool is_signed = is_signed_integer(integer);
  const nb::object end = nb::int_(1) << nb::int_(8 * size_of(integer) - (is_signed ? 1 : 0));
  return number < end && (is_signed ? number >= -end : number >= nb::int_(0));
}

bool is_number(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr()) ||
         PyComplex_CheckExact(value.ptr());
}

// The inputs of an expression, from the call's `first` on. Of complex types, only the parts' count.
class Inputs {
 public:
  Inputs(Call& call, std::size_t first, std::string_view text) : call_(call), text_(text) {
    add_array(casts_of(text));
    for (std::size_t input = first; input < call.input_count(); ++input) {
      const DType dtype = parts_of(call.input(input).dtype());
      if (is_number(call.arguments().inputs[input])) {
        numbers_.push_back(input);
        number_type_ = promoted(number_type_, dtype);
        has_float_ = has_float_ || is_floating(dtype);
      } else {
        add_array(dtype);
      }
    }
  }

  void add_array(DType dtype) {
    dtype = parts_of(dtype);
    arrays_ = promoted(arrays_, dtype);
    DType& kind = is_floating(dtype) ? floats_ : integers_;
    kind = promoted(kind, dtype);
  }

  // The type of NumPy's sum of the inputs: the arrays', unless a number is of a higher kind.
  DType sum_type() const {
    if (arrays_ == DType::boolean) return number_type_;
    return has_float_ && !is_floating(arrays_) ? DType::f64 : arrays_;
  }

  // Reads each number again, in the type that suits the arrays and the output.
  // An int that an integer working type cannot hold is an error if `strict`, and else widens it.
  void weaken(DType output, bool strict) {
    output = parts_of(output);
    for (const std::size_t input : numbers_) {
      const bool floating = is_floating(floats_) || has_float_ || is_floating(output);
      const DType dtype =
          floating ? beside_floats(input, output) : beside_integers(input, output, strict);
      if (dtype != call_.input(input).dtype()) call_.reread(input, dtype);
    }
  }

 private:
  DType beside_floats(std::size_t input, DType output) const {
    const DType own = call_.input(input).dtype();
    if (arrays_ == DType::boolean) return own;
    const bool single = size_of(output) < 8 && size_of(integers_) <= 2 &&
                        (is_floating(floats_) ? floats_ != DType::f64 : !has_float_);
    const DType working = single ? DType::f32 : DType::f64;
    const bool integer_terms = has_integer_terms(text_);
    if (is_complex(own)) return promoted(working, DType::c64);
    if (is_floating(own) || (integers_ == DType::boolean && !integer_terms)) return working;
    // It stays an integer, for exact comparisons and bit operators.
    for (const DType dtype : {integers_, DType::i16, DType::u16}) {
      if (is_integer(dtype) && holds(dtype, call_.arguments().inputs[input])) return dtype;
    }
    return single && !integer_terms ? working : own;
  }

  DType beside_integers(std::size_t input, DType output, bool strict) const {
    const nb::handle number = call_.arguments().inputs[input];
    const DType own = call_.input(input).dtype();
    if (!is_integer(integers_)) return own;
    if (holds(integers_, number)) return integers_;
    const DType working =
        size_of(output) > size_of(integers_) ? promoted(integers_, output) : integers_;
    return is_integer(working) && (strict || holds(working, number)) ? working : own;
  }

  Call& call_;
  std::string_view text_;
  std::vector<std::size_t> numbers_;
  bool has_float_ = false;
  // Common types, each of which is bool if there is nothing of its kind.
  DType number_type_ = DType::boolean;
  DType arrays_ = DType::boolean;
  DType floats_ = DType::boolean;
  DType integers_ = DType::boolean;
};

bool has_complex_value(const Map& op, const Call& call) {
  const bool may_have = op.expression.find('c') != op.expression.npos ||
                        std::ranges::any_of(call.inputs(), is_complex, &Tensor::dtype);
  return may_have && is_complex(outputs_of(op, call.inputs())[0].dtype());
}

DType output_type(const Call& call, DType usual) {
  const Tensor* out = call.given_output();
  return out != nullptr ? out->dtype() : call.dtype.value_or(usual);
}

}  // namespace

void weaken_numbers(const Map& op, Call& call) {
  if (std::ranges::none_of(call.arguments().inputs, is_number)) return;
  Inputs inputs(call, 0, op.expression);
  DType usual = inputs.sum_type();
  if (!is_floating(usual)) usual = mapped_type(op.expression, usual);
  if (has_complex_value(op, call)) usual = promoted(usual, DType::c64);
  call.dtype = output_type(call, usual);
  inputs.weaken(*call.dtype, /*strict=*/!only_compares(op.expression));
}

void weaken_numbers(const Matmul& op, Call& call) {
  if (std::ranges::none_of(call.arguments().inputs.subspan(2), is_number)) return;
  const DType factor = result_type(call.inputs().first(2));
  const DType output = output_type(call, factor);
  const DType real = promoted(factor, DType::f32);
  Inputs inputs(call, 2, op.epilogue);
  inputs.add_array(is_floating(parts_of(factor)) || is_floating(parts_of(output)) ? real
                                                                                  : factor);  // x
  inputs.weaken(output, /*strict=*/false);
}

void weaken_numbers(const Attention& op, Call& call) {
  const std::size_t first_extra = op.lengths ? 4 : 3;
  if (std::ranges::none_of(call.arguments().inputs.subspan(first_extra), is_number)) return;
  DType x = promoted(DType::f32, output_type(call, DType::f32));
  for (const Tensor& input : call.inputs().first(3)) x = promoted(x, input.dtype());
  Inputs inputs(call, first_extra, op.score);
  inputs.add_array(x);
  inputs.weaken(x, /*strict=*/false);
}

}  // namespace accy::python
