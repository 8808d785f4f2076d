// What users type: workloads, equations and expressions.
#include <algorithm>
#include <limits>

#include "accy/ops/einsum.hpp"
#include "families/common/expression/tree.hpp"
#include "families/einsum/equation.hpp"
#include "jit/backend.hpp"
#include "runtime/plan/analysis.hpp"
#include "runtime/plan/lower.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/grid.hpp"
#include "runtime/workload/text.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace accy::fuzz {
namespace {

const DeviceInfo& some_cpu() {
  static const DeviceInfo kDevice = describe_architecture("x86-64-v3");
  return kDevice;
}

bool names_a_path(const CallArguments& call) {
  const auto is_path = [](const std::string& word) { return word.find('/') != std::string::npos; };
  return std::ranges::any_of(call.inputs, is_path) ||
         std::ranges::any_of(call.output_specs, is_path) || is_path(call.initial.value_or(""));
}

// The line as the recorder would write the last call of its grid.
std::string as_recorded(std::string_view line) {
  const std::vector<std::string> words = split_words(line);
  if (words.empty()) refuse("it is blank");
  const CallArguments call = parse_call(words);
  if (names_a_path(call)) refuse("the fuzzer opens nothing outside its folder");
  const Grid grid(call);
  const Signature signature = signature_of(grid.call_at(grid.points().back()), some_cpu());
  return workload_line(signature, some_cpu(), {call.kernel, call.deterministic});
}

// A recorded line is one line, and stands for the call that it was recorded from.
void check_workload(std::string_view input) {
  const auto lines = accepted([&] { return workload_lines(input); });
  for (const std::string_view line : lines.value_or(std::vector<std::string_view>())) {
    const auto recorded = accepted([&] { return as_recorded(line); });
    if (!recorded) return;
    require(workload_lines(*recorded) == std::vector<std::string_view>{*recorded}, *recorded);
    require(as_recorded(*recorded) == *recorded, *recorded);
  }
}

Seeds workload_seeds() {
  Seeds seeds{
      "\xef\xbb\xbf# note\r\nSCAN i32:64 --out i32:64 --align 4,4 --in-place out --prepared\r\n",
      "matmul f32:8x4 f32:4x8@1,4 --twin b --c f64:8x8 --beta 0.5 --overlapped a --kernel a\\ b",
      "map f32:4 --expression \"e0\\x09+\\n1\" --deterministic --device cuda:0 --dtype f16",
      "topk f32:RxN --k K --grid R=1..4,N=64..256:4,K=2,RN=64..512"};
  Random random(1);
  for (const Family* family : builtin_families()) {
    for (int draw = 0; draw < 2; ++draw) {
      const Sample sample = family->sample(some_cpu(), random);
      seeds.push_back(workload_line(
          Signature::of_layouts(*family, sample.op.view(), sample.layouts, some_cpu()), some_cpu(),
          {}));
    }
  }
  return seeds;
}

constexpr std::string_view kLabels =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

// Shapes that suit the text unless `quirks`, one for each axis, say otherwise.
std::vector<Layout> operands_for(std::string_view text, std::string_view quirks) {
  constexpr Index kSizes[] = {2, 3, 4, 5, 17, 1000, 1 << 20};
  std::vector<Layout> operands;
  for (const std::string_view term : split(text.substr(0, text.find("->")), ',')) {
    Dims shape;
    for (const char c : term) {
      if (c != '.' && kLabels.find(c) == std::string_view::npos) continue;
      // The size, a broadcast, an empty axis, another size, or no axis.
      const Index sizes[] = {kSizes[c % std::size(kSizes)], 1, 0, 6};
      const std::size_t quirk = take_choice(quirks, std::size(sizes) + 1);
      if (quirk < std::size(sizes)) shape.push_back(sizes[quirk]);
    }
    operands.push_back(Layout::row_major(DType::f32, shape));
  }
  return operands;
}

std::string spelled_out(const einsum::Equation& equation) {
  const auto term = [](const Dims& labels) {
    std::string text;
    for (const Index label : labels) text += kLabels[label];
    return text;
  };
  std::vector<std::string> terms;
  std::ranges::transform(equation.inputs, std::back_inserter(terms), term);
  return formatted("{} -> {}", joined(terms), term(equation.output));
}

// Planning may refuse a call that is past its limits.
void plan_einsum(const Einsum& op, const std::vector<Layout>& layouts) {
  const Signature signature = Signature::of_layouts(find_family(builtin_families(), "einsum"),
                                                    OwnedOp(op).view(), layouts, some_cpu());
  if (signature.writes_nothing()) return;
  const Analysis analysis(signature, some_cpu());
  for (const Candidate* candidate : analysis.ranked()) {
    require(!lower(analysis, *candidate).steps.empty());
  }
}

// A strategy, the text, a zero byte, and the shapes' quirks. The labels suit the shapes, and mean
// what they would without an ellipsis or an implicit output.
void check_equation(std::string_view input) {
  const auto strategy =
      static_cast<Strategy>(take_choice(input, std::size(detail::EnumTraits<Strategy>::names)));
  const std::string_view text = input.substr(0, input.find('\0'));
  auto layouts = accepted([&] { return operands_for(text, input.substr(text.size())); });
  if (!layouts) return;
  const auto equation = accepted([&] { return einsum::Equation(text, *layouts); });
  if (!equation) return;
  for (std::size_t i = 0; i < layouts->size(); ++i) {
    const Dims& shape = (*layouts)[i].shape;
    require(equation->inputs.at(i).size() == shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      require(shape[axis] == 1 || shape[axis] == equation->sizes[equation->inputs[i][axis]]);
    }
  }
  if (equation->sizes.size() <= kLabels.size() && text.size() < 1000) {
    const einsum::Equation plain(spelled_out(*equation), *layouts);
    require(plain.inputs == equation->inputs && plain.output == equation->output &&
            plain.sizes == equation->sizes);
  }
  // Searches of more operands would take all the time.
  if (layouts->size() > 6) return;
  accepted([&] {
    layouts->push_back(Layout::row_major(DType::f32, equation->output_shape()));
    plan_einsum({.equation = text, .strategy = strategy}, *layouts);
    return true;
  });
}

Seeds equation_seeds() {
  Seeds seeds;
  for (const std::string_view text : {"ij,jk->ik", "aab->ab", "...ij, ...jk", "a,->a", "i...i->...",
                                      "ab,bc,cd,de,ea", "bhqd,bhkd->bhqk", "A0,0z,z9,9->A"}) {
    seeds.push_back(formatted("{}{}{}", char(seeds.size()), text, std::string("\0\0\0\1", 4)));
  }
  return seeds;
}

// With every operand in parentheses, and other names.
std::string spelled_out(const expression::Syntax& syntax, const expression::Scope& scope) {
  using enum expression::Form;
  std::vector<std::string> texts;
  const auto text_of = [&](const expression::Term& term) {
    const expression::Operator& op = describe(term.code);
    const std::string_view spelling = term.token.text;
    const auto [a, b, c] = term.operands;
    // A number's sign decides whether it wraps, and is its own only without parentheses.
    if (!term.decimal.text.empty()) return std::string(term.decimal.text);
    if (op.form == conditional) return formatted("({})?({}):({})", texts[a], texts[b], texts[c]);
    if (op.form == infix) return formatted("({}){}({})", texts[a], spelling, texts[b]);
    if (op.arity == 2) return formatted("{}({},{})", spelling, texts[a], texts[b]);
    if (op.arity == 1) return formatted("{}({})", spelling, texts[a]);
    if (term.code == expression::Code::variable) return scope.names[term.value];
    if (term.code == expression::Code::index) return formatted("index({})", term.value);
    return formatted("+{}", spelling);
  };
  std::string definitions;
  for (const expression::Term& term : syntax.terms) {
    texts.push_back(text_of(term));
    if (!term.named) continue;
    definitions += formatted("name{} = {};", texts.size(), texts.back());
    texts.back() = formatted("name{}", texts.size());
  }
  return definitions + texts[syntax.root];
}

// The types of a, b and the result, and the text. It has a value for any operands, none of its own
// characters reach the compiler, and parentheses and the choice of names change nothing.
void check_expression(std::string_view input) {
  const auto take_type = [&] { return kRealTypes[take_choice(input, std::size(kRealTypes))]; };
  const expression::Scope scope{
      {"a", "b"}, {take_type(), take_type()}, take_type(), DType::f64, Dims{5, Index{1} << 40}};
  const auto parsed = accepted([&] { return Expression("text", input, scope); });
  if (!parsed) return;

  using Limits = std::numeric_limits<double>;
  const Scalar edges[] = {
      0, -1, std::numeric_limits<Index>::min(), -1, 64, Limits::quiet_NaN(), -Limits::infinity()};
  for (std::size_t i = 0; i + 1 < std::size(edges); ++i) {
    parsed->evaluate(std::span(edges).subspan(i, 2), Dims{4, 1 << 30});
  }

  const expression::Syntax syntax = expression::parse("text", input, scope);
  // Its parentheses could pass the limits.
  if (syntax.terms.size() > 64 || input.size() > 2048) return;
  const std::string text = spelled_out(syntax, scope);
  const Expression again("text", text, scope);
  require(again.canonical() == parsed->canonical(), text);
  require(again.function("f") == parsed->function("f"), text);
}

Seeds expression_seeds() {
  using enum DType;
  Seeds seeds;
  const auto add = [&](DType a, DType b, DType result, std::string_view text) {
    seeds.push_back(formatted("{}{}{}{}", char(a), char(b), char(result), text));
  };
  for (const expression::Operator& op : expression::operators()) {
    if (op.form == expression::Form::infix) {
      add(i64, u64, seeds.size() % 2 == 0 ? i32 : f32,
          formatted("-a {} ~b {} 0x7f", op.spelling, op.spelling));
    } else if (op.form == expression::Form::call) {
      add(i64, u8, op.domain == expression::Domain::floating ? f32 : i64,
          formatted("{}(a{})", op.spelling, op.arity == 2 ? ", 1e2" : ""));
    }
  }
  add(f64, f16, f64, "b != nan ? !(a + .5e-3) : a ? +inf : 0x1p3");
  add(i8, i8, i8, "0xae == a");
  add(u8, boolean, boolean, "d = index(0) - index(-1); d = d * d; d < 300 && u32(a) > bool(b)");
  // Ends in a number that is read as a long double.
  add(i32, i32, i32, "f16(b) + a + 1e2");
  add(i32, i32, i32, "a + 1e2");
  return seeds;
}

}  // namespace

const Target kWorkload{"workload", workload_seeds, check_workload};
const Target kEquation{"equation", equation_seeds, check_equation};
const Target kExpression{"expression", expression_seeds, check_expression};

}  // namespace accy::fuzz
