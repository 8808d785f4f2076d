// Syntax to Tree: gives each term its type, by the manual's rules for expressions.
//
// The working type is the one that an expression computes in, which its inputs and output decide.
//
// Each term is built twice where it can be: in the working type, and as an exact integer. Its user
// takes the form that it needs, and the Builder drops the rest. So an expression whose integers the
// working type holds is left with nothing but that type's arithmetic.
//
// A complex term is two nodes of the working type, which is always real.
#include <algorithm>

#include "families/common/expression/complex.hpp"

namespace accy::expression {
namespace {

// The exact integers that kernels can convert to floats. No sum without names reaches its ends.
constexpr Range kConvertible{-(Int128{1} << 82), Int128{1} << 82};

// NumPy's common type of the integer inputs: bool if there are none, and f64 for u64 beside a sign.
DType common_integer(const Scope& scope) {
  DType common = DType::boolean;
  for (const DType input : scope.inputs) {
    if (!is_floating(part_type(input))) common = promoted_type(common, input);
  }
  return common;
}

bool needs_floats(const Term& term) {
  if (term.code == Code::literal) return !parse_literal(term.token.text, DType::u64).error.empty();
  return describe(term.code).domain == Domain::floating;
}

DType working_type_of(const Syntax& syntax, const Scope& scope) {
  std::vector<DType> inputs = scope.inputs;
  std::ranges::transform(inputs, inputs.begin(), part_type);
  inputs.push_back(floating_casts(syntax.text));
  const DType output = part_type(scope.output);
  if (is_floating(output) || std::ranges::any_of(inputs, is_floating)) {
    const auto outgrows_f32 = [](DType dtype) { return dtype != DType::f32 && size_of(dtype) > 2; };
    const bool wide = size_of(output) == 8 || std::ranges::any_of(inputs, outgrows_f32);
    return wide ? DType::f64 : DType::f32;
  }
  DType common = common_integer(scope);
  if (is_floating(common) && std::ranges::any_of(syntax.terms, needs_floats)) return DType::f64;
  if (common == DType::boolean || size_of(scope.output) > size_of(common)) {
    common = promoted_type(common, scope.output);
  }
  if (scope.axis) {
    const Reductions reductions = reductions_in(syntax.text);
    if (reductions.mean) return DType::f64;
    common = reductions.type_among(common);
  }
  // No type holds both u64 and a sign. The inputs stay exact, and this is only what wraps.
  if (is_floating(common)) return scope.output == DType::i64 ? DType::i64 : DType::u64;
  return common;
}

// A term's two forms: a node of the working type and, if it is an integer, its exact value.
struct Value {
  enum class Kind {
    constant,  // of whole numbers alone
    exact,     // `working` is no better than a conversion of `exact`
    working,   // the result of the working type's arithmetic, which may have wrapped or rounded
  };

  int working = 0;
  std::optional<Integer> exact{};
  Kind kind = Kind::working;
  DType bits = DType::boolean;  // the type whose bits `~` flips
  // A decimal number that only `exact` has right, such as 200 in i8, also once it is used as a
  // mask.
  Token wrapped{};
  std::optional<int> imag{};  // of a complex value, whose real part is `working`
};
using Kind = Value::Kind;
using Operands = std::span<const Value>;

// The other operators on integers give the same bits for a number that has wrapped.
bool needs_true_value(Code code, const Value& operand) {
  using enum Code;
  const bool by_size = code == div || code == rem || code == min || code == max;
  return is_comparison(code) || (by_size && operand.kind == Kind::constant);
}

bool has_kind(Operands operands, Kind kind) {
  return std::ranges::find(operands, kind, &Value::kind) != operands.end();
}

bool has_complex(Operands operands) {
  return std::ranges::any_of(operands, [](const Value& value) { return value.imag.has_value(); });
}

// Whether all that matters of that operand is if it is zero.
bool is_tested(const Term& term, int operand) {
  return is_logical(term.code) || (term.code == Code::choose && operand == 0) ||
         (term.code == Code::cast && static_cast<DType>(term.value) == DType::boolean);
}

bool are_integers(Operands operands) {
  return std::ranges::all_of(operands, [](const Value& value) { return value.exact.has_value(); });
}

bool are_bounded(Operands operands) {
  return std::ranges::all_of(
      operands, [](const Value& value) { return value.exact && value.exact->range.bounded(); });
}

class Typing {
 public:
  Typing(const Syntax& syntax, const Scope& scope)
      : syntax_(syntax),
        build_(syntax),
        tree_{scope, working_type_of(syntax, scope)},
        working_{tree_.working},
        floating_(is_floating(tree_.working)),
        integers_(floating_ ? common_integer(scope) : tree_.working),
        mixed_(!floating_ && std::ranges::any_of(scope.inputs, [&](DType input) {
          return !Range::of(input).within(held());
        })) {}

  Tree tree() && {
    for (const Term& term : syntax_.terms) {
      Value value = value_of(term);
      if (!floating_ && !term.decimal.text.empty() && !value.exact->range.within(held())) {
        value.wrapped = term.decimal;
      }
      if (term.named && (!value.exact || build_.is_refused(value.exact->node))) {
        build_.reject_if_refused(value.working);  // even if it is never used
      }
      values_.push_back(value);
    }
    tree_.complex_value = values_[syntax_.root].imag.has_value();
    tree_.nodes = build_.finish(result_of(values_[syntax_.root]));
    return std::move(tree_);
  }

 private:
  // The integers that the working type holds without a gap.
  Range held() const {
    if (!floating_) return Range::of(working_.dtype);
    const Int128 most = Int128{1} << (working_.dtype == DType::f32 ? 24 : 53);
    return {-most, most};
  }
  // Whether each is an integer whose two forms are equal.
  bool are_held(Operands operands) const {
    return !has_kind(operands, Kind::working) && std::ranges::all_of(operands, [&](const Value& v) {
      return v.exact->range.within(held());
    });
  }

  Value from_working(int node) const {
    if (floating_) return {node};
    return {node, Integer{node, held()}, Kind::working, integers_};
  }
  Value from_exact(const Integer& exact, DType bits) {
    return {build_.cast(exact.node, working_), exact, Kind::exact, bits};
  }
  // A node of the floating working type that is 0 or 1.
  Value from_truth(int node) {
    const Integer zero = build_.constant(0);
    return {node, build_.choose(node, build_.constant(1), zero), Kind::exact, integers_};
  }
  // An input, or the result of a cast.
  Value from_element(int node, DType dtype, DType bits) {
    if (is_complex(dtype)) {
      const auto part = [&](Code code) {
        return build_.cast(build_.add({code, {part_type(dtype)}, {node}}), working_);
      };
      return {.working = part(Code::real), .imag = part(Code::imag)};
    }
    if (is_floating(dtype) || (!floating_ && !mixed_ && Range::of(dtype).within(held()))) {
      return from_working(build_.cast(node, working_));
    }
    return from_exact({node, Range::of(dtype)}, bits);
  }

  Value value_of(const Term& term) {
    if (term.code == Code::variable) {
      const DType dtype = tree_.scope.inputs[term.value];
      const int node = build_.add({Code::variable, {dtype}, {}, std::uint64_t(term.value)});
      return from_element(node, dtype, is_floating(integers_) ? dtype : integers_);
    }
    if (term.code == Code::literal) return number(term.token);
    if (term.code == Code::index) return position(term.value);
    const std::array all{operand_of(term, 0), operand_of(term, 1), operand_of(term, 2)};
    const Operands operands = std::span(all).first(describe(term.code).arity);
    if (term.code == Code::cast) return cast(term, operands[0]);
    if (has_complex(operands)) return among_complex(term, operands);
    if (term.code == Code::complex) return {.working = all[0].working, .imag = all[1].working};
    if (term.code == Code::real || term.code == Code::conj) return operands[0];
    if (term.code == Code::imag) return number({"0"});
    if (is_reduction(term.code)) return reduction(term.code, operands[0]);
    if (!floating_) return among_integers(term, operands);
    return is_comparison(term.code) || is_logical(term.code) || term.code == Code::isnan
               ? truth_among_floats(term, operands)
               : among_floats(term, operands);
  }

  Value operand_of(const Term& term, int operand) {
    const Value& value = values_[term.operands[operand]];
    if (!value.imag || !is_tested(term, operand)) return value;
    return from_truth(build_.add({Code::logical_or, working_, {value.working, *value.imag}}));
  }

  Value number(const Token& token) {
    const auto refusal = [&](const Literal& literal) {
      return build_.refusal(token, formatted("{} {}", in_quotes(token.text), literal.error));
    };
    const Literal own = parse_literal(token.text, working_.dtype);
    const int node =
        own.error.empty() ? build_.add({.type = working_, .value = own.bits}) : refusal(own);
    if (floating_ && token.text.find('.') != token.text.npos) return {node};
    const Literal whole = parse_literal(token.text, DType::u64);
    if (whole.error.empty()) return {node, build_.constant(whole.bits), Kind::constant};
    return floating_ ? Value{node} : Value{node, Integer{node}, Kind::constant};
  }

  Value position(int axis) {
    const Range range{0, ((*tree_.scope.shape)[axis] <= kShortAxis ? kShortAxis : kMaxBytes) - 1};
    auto& positions = tree_.positions;
    const std::size_t number =
        std::ranges::find(positions, axis, &Position::axis) - positions.begin();
    if (number == positions.size()) positions.push_back({axis, range.storage().dtype});
    return from_exact({build_.add({Code::index, range.storage(), {}, number}), range}, DType::i64);
  }

  Value cast(const Term& term, const Value& value) {
    const auto dtype = static_cast<DType>(term.value);
    if (is_complex(dtype)) {
      const auto part = [&](const Value& real) { return cast(real, part_type(dtype)).working; };
      return {.working = part(value), .imag = part({imag_of(value)})};
    }
    if (value.imag) {
      syntax_.reject(term.token,
                     formatted("a cast to {} would lose the imaginary part of a complex "
                               "number; take its real(x) or abs(x) first",
                               dtype));
    }
    return cast(value, dtype);
  }
  int imag_of(const Value& value) { return value.imag ? *value.imag : number({"0"}).working; }

  Value cast(const Value& value, DType dtype) {
    const bool from_integer = value.exact && (value.kind != Kind::working || !is_floating(dtype));
    const int node = build_.cast(from_integer ? value.exact->node : value.working, {dtype});
    return from_element(node, dtype, dtype);
  }

  // An exact integer stays one, as it would in a chain of +, min or max.
  Value reduction(Code code, const Value& operand) {
    const int working = build_.add({code, working_, {operand.working}});
    const Index length = length_bound(tree_.scope);
    const bool integer = floating_ ? are_bounded({&operand, 1}) : operand.kind == Kind::exact;
    const std::optional<Integer> exact = integer && code != Code::row_mean && length > 0
                                             ? build_.reduce(code, *operand.exact, length)
                                             : std::nullopt;
    if (!exact) return from_working(working);
    Value value = from_exact(*exact, operand.bits);
    if (floating_ && (operand.kind == Kind::working || !exact->range.within(kConvertible))) {
      value.kind = Kind::working;
      value.working = working;
    }
    // Rounding keeps the order, and a wide extreme takes two passes.
    if (floating_ && code != Code::row_sum && exact->range.storage().wide) value.working = working;
    return value;
  }

  int in_working_type(const Term& term, Operands operands) {
    const Operator& op = describe(term.code);
    if (op.domain == Domain::floating && !floating_) {
      return build_.refusal(term.token,
                            formatted("{} needs a floating type, and the expression's is {}",
                                      in_quotes(op.spelling), working_.dtype));
    }
    if (rounds_to_integer(op.code) && !floating_) return operands[0].working;
    Node node{op.code, working_};
    for (int i = 0; i < op.arity; ++i) {
      const Value& operand = operands[i];
      node.operands[i] = operand.working;
      if (operand.wrapped.text.empty() || !needs_true_value(op.code, operand)) continue;
      if (build_.is_refused(operand.working)) continue;
      return build_.refusal(
          operand.wrapped,
          formatted("{} is out of the range of {}, so {} would see another value",
                    in_quotes(operand.wrapped.text), working_.dtype, in_quotes(op.spelling)));
    }
    if (op.code == Code::choose) node.operands[0] = condition(operands[0]);
    // As in NumPy, the complement of a bool is its negation.
    if (op.code == Code::bit_not && working_.dtype == DType::boolean) node.code = Code::logical_not;
    if (op.code == Code::pow && syntax_.terms[term.operands[1]].decimal.text == "2" &&
        !build_.is_refused(node.operands[1])) {
      node = {Code::mul, working_, {node.operands[0], node.operands[0]}};
    }
    return build_.add(node);
  }

  // A node that is zero where the value is.
  int condition(const Value& value) {
    return floating_ || value.kind != Kind::exact ? value.working : truth(*value.exact).node;
  }
  Integer truth(const Integer& value) {
    return build_.exactly(Code::not_equal, value, build_.constant(0));
  }
  // Wrapped to 64 bits, if it may need more.
  Integer confined(const Integer& value) {
    const DType own = value.range.low < 0 ? DType::i64 : DType::u64;
    return build_.confine(value, mixed_ ? working_.dtype : own);
  }

  // The operands, but for a choice's condition, have exact forms.
  Value exactly(Code code, Operands operands) {
    if (code == Code::choose) {
      return from_exact(
          build_.choose(condition(operands[0]), *operands[1].exact, *operands[2].exact),
          promoted_type(operands[1].bits, operands[2].bits));
    }
    Integer a = *operands.front().exact;
    Integer b = *operands.back().exact;
    const DType bits = is_comparison(code) || is_logical(code) ? integers_
                       : is_shift(code)
                           ? operands[0].bits
                           : promoted_type(operands.front().bits, operands.back().bits);
    if (rounds_to_integer(code)) return from_exact(a, bits);
    if (is_logical(code)) {
      a = truth(a);
      b = truth(b);
    } else if (describe(code).domain == Domain::integer ||
               (!floating_ && (code == Code::div || code == Code::rem))) {
      a = confined(a);
      b = confined(b);
    }
    if (code == Code::bit_not && operands[0].kind != Kind::constant &&
        (bits == DType::boolean || is_unsigned_integer(bits)) && a.range.within(Range::of(bits))) {
      code = Code::bit_xor;
      b = build_.constant(Range::of(bits).high);
    }
    const Integer result = build_.exactly(code, a, b);
    const bool may_wrap = code == Code::shift_left || (code == Code::mul && !floating_);
    Value value = from_exact(may_wrap ? confined(result) : result, bits);
    if (!has_kind(operands, Kind::exact) && !has_kind(operands, Kind::working)) {
      value.kind = Kind::constant;
      value.bits = DType::boolean;
    }
    return value;
  }

  // Arithmetic wraps in the working type, unless all its operands lie outside it: positions, casts
  // to types that it does not hold, and inputs that no type holds together. Comparisons and masks
  // also take numbers that lie outside it.
  Value among_integers(const Term& term, Operands operands) {
    const Code code = term.code;
    const int working = in_working_type(term, operands);
    const bool any_working = has_kind(operands, Kind::working);
    const bool any_exact =
        has_kind(operands, Kind::exact) ||
        ((is_comparison(code) || is_bitwise(code)) && build_.is_refused(working));
    if (is_bitwise(code) && any_working && !any_exact) return masked(code, operands, working);
    const bool wraps = code == Code::add || code == Code::sub || code == Code::mul ||
                       (is_shift(code) && operands[0].kind == Kind::working);
    if (describe(code).domain == Domain::floating || code == Code::pow || code == Code::isnan ||
        (any_working && (wraps || !any_exact))) {
      return from_working(working);
    }
    Value value = exactly(code, operands);
    if (!any_exact) {
      value.working = working;
      value.kind = Kind::constant;
    }
    const bool comes_back = any_working && value.exact->range.within(held());
    return comes_back ? from_working(value.working) : value;
  }

  // e0 & 128 in i8 wraps as any result does, but keeps its true value for comparisons and casts.
  Value masked(Code code, Operands operands, int working) {
    const Value& a = operands.front();
    const Value& b = operands.back();
    const Integer second = confined(*b.exact);
    const Integer exact = build_.exactly(code, confined(*a.exact), second);
    if (exact.range.within(held())) return from_working(working);
    return {working, exact, Kind::working, integers_,
            a.wrapped.text.empty() ? b.wrapped : a.wrapped};
  }

  // A comparison or another test, which gives 0 or 1, in a floating working type.
  Value truth_among_floats(const Term& term, Operands operands) {
    if (is_comparison(term.code) && are_bounded(operands) && !are_held(operands)) {
      return exactly(term.code, operands);
    }
    return from_truth(in_working_type(term, operands));
  }

  // Any other operator in a floating working type. Integers keep an exact form where they can.
  Value among_floats(const Term& term, Operands operands) {
    const Code code = term.code;
    const Operator& op = describe(code);
    if (op.domain == Domain::integer) {
      if (are_integers(operands)) return exactly(code, operands);
      const auto known = std::ranges::find_if(
          operands, [&](const Value& value) { return build_.is_refused(value.working); });
      if (known != operands.end()) return {known->working};
      return {build_.refusal(
          term.token,
          formatted("{} needs integers, and has an operand of {}; a cast such as i64(x) "
                    "makes one",
                    in_quotes(op.spelling), working_.dtype))};
    }
    const int working = in_working_type(term, operands);
    const Operands values = operands.subspan(code == Code::choose ? 1 : 0);
    const bool sum = code == Code::add || code == Code::sub;
    const bool modular = sum || code == Code::mul || code == Code::negate || code == Code::choose;
    if (op.domain == Domain::floating || code == Code::div || code == Code::pow ||
        !(modular ? are_integers(values) : are_bounded(values))) {
      return {working};
    }
    Value value = exactly(code, operands);
    const bool convertible = value.exact->range.within(kConvertible);
    if (code == Code::rem && convertible) return value;
    const bool rounds =
        has_kind(values, Kind::working) || !convertible ||
        (code == Code::mul && value.kind != Kind::constant && !are_held({&value, 1}));
    if (rounds) value.kind = Kind::working;
    // Only a sum can cancel the digits that its operands lose as floats.
    if (rounds || !sum || are_held(values)) value.working = working;
    return value;
  }

  Value among_complex(const Term& term, Operands operands) {
    Code code = term.code;
    if (code == Code::row_sum || code == Code::row_mean) {
      const auto total = [&](int part) { return reduction(code, {part}).working; };
      return {.working = total(operands[0].working), .imag = total(*operands[0].imag)};
    }
    std::vector<PartNodes> parts;
    for (const Value& operand : operands) parts.push_back({operand.working, operand.imag});
    if (code == Code::pow && syntax_.terms[term.operands[1]].decimal.text == "2") {
      code = Code::mul;
      parts[1] = parts[0];
    }
    const std::optional<PartNodes> result = apply_to_complex(build_, working_, code, parts);
    if (!result) {
      const bool orders =
          is_comparison(code) || is_reduction(code) || code == Code::min || code == Code::max;
      syntax_.reject(term.token,
                     formatted("{} does not take complex numbers{}", in_quotes(term.token.text),
                               orders ? ", which have no order" : ""));
    }
    if (is_comparison(code) || code == Code::isnan) return from_truth(result->real);
    return {.working = result->real, .imag = result->imag};
  }

  int result_of(const Value& value) {
    const DType output = tree_.scope.output;
    if (is_complex(output)) {
      const Type part{part_type(output)};
      return build_.add({Code::complex,
                         {output},
                         {build_.cast(value.working, part), build_.cast(imag_of(value), part)}});
    }
    if (value.imag) {
      refuse("{} {} is complex, and an output of {} would lose its imaginary part", syntax_.field,
             in_quotes(syntax_.text), output);
    }
    if (is_floating(output)) {
      return build_.cast(value.working, size_of(output) < 4 ? working_ : Type{output});
    }
    if (!floating_) {
      return build_.cast(value.kind == Kind::exact ? value.exact->node : value.working, {output});
    }
    if (output == DType::boolean || !are_bounded({&value, 1}) || are_held({&value, 1})) {
      return build_.cast(value.working, {output});
    }
    // As a float would, but with all its digits.
    return build_.cast(build_.clamp(*value.exact, Range::of(output)).node, {output});
  }

  const Syntax& syntax_;
  Builder build_;
  Tree tree_;
  Type working_;
  bool floating_;   // whether the working type is
  DType integers_;  // the integer inputs' common type, or the working type if that is an integer
  bool mixed_;      // whether an integer working type lacks values of some input
  std::vector<Value> values_;  // of each term so far
};

}  // namespace

Tree assign_types(const Syntax& syntax, const Scope& scope) { return Typing(syntax, scope).tree(); }

}  // namespace accy::expression
