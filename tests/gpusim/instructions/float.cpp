// Floating-point arithmetic and comparison. The .approx forms give the correctly rounded result,
// which is within their error bounds but is not the hardware's.
#include "tests/gpusim/instructions/formats.hpp"
#include "tests/gpusim/instructions/lanes.hpp"

namespace gpusim {
namespace {

using I = const Instruction&;

// PTX does not say which NaN an f32 operation returns, so none keeps a sign or a payload.
float canonical(float x) { return x == x ? x : std::bit_cast<float>(kCanonicalNan); }
double canonical(double x) { return x; }

constexpr Execute kFlush =
    lanewise<[](u32 a) { return (a & 0x7f800000) == 0 ? a & 0x80000000 : a; }>;

void with_rounding(Warp& warp, I i, u32 mask) {
  set_host_rounding(i.rounding);
  i.inner(warp, i, mask);
  set_host_rounding(Rounding::nearest);
}

// The operations that the host does exactly as PTX does.
template <class T>
Execute native_operation(std::string_view op) {
  if (op == "add") return lanewise<[](T a, T b) { return canonical(a + b); }>;
  if (op == "sub") return lanewise<[](T a, T b) { return canonical(a - b); }>;
  if (op == "mul") return lanewise<[](T a, T b) { return canonical(a * b); }>;
  if (op == "div") return lanewise<[](T a, T b) { return canonical(a / b); }>;
  if (op == "rcp") return lanewise<[](T a) { return canonical(1 / a); }>;
  if (op == "sqrt") return lanewise<[](T a) { return canonical(std::sqrt(a)); }>;
  if (op == "neg") return lanewise<[](T a) { return canonical(-a); }>;
  if (op == "abs") return lanewise<[](T a) { return canonical(std::isnan(a) ? a : std::abs(a)); }>;
  if (op == "copysign") return lanewise<[](T a, T b) { return std::copysign(b, a); }>;
  if (op == "min") return lanewise<[](T a, T b) { return canonical(float_extreme<false>(a, b)); }>;
  if (op == "max") return lanewise<[](T a, T b) { return canonical(float_extreme<true>(a, b)); }>;
  if (op != "fma" && op != "mad") return nullptr;
  return lanewise<[](T a, T b, T c) { return canonical(std::fma(a, b, c)); }>;
}

// Everything else is computed in double and rounded to its type.
struct Operation {
  std::string_view name;
  size_t sources;
  double (*function)(double, double, double);
};
constexpr Operation kOperations[] = {
    {"add", 2, [](double a, double b, double) { return sticky_sum(a, b); }},
    {"sub", 2, [](double a, double b, double) { return sticky_sum(a, -b); }},
    {"mul", 2, [](double a, double b, double) { return a * b; }},
    {"fma", 3, [](double a, double b, double c) { return sticky_sum(a * b, c); }},
    {"mad", 3, nullptr},
    {"sqrt", 1, nullptr},
    {"copysign", 2, nullptr},
    {"div", 2, [](double a, double b, double) { return a * flush_subnormal(1 / b, Type::f32); }},
    {"rcp", 1, [](double a, double, double) { return 1 / a; }},
    {"neg", 1, [](double a, double, double) { return -a; }},
    {"abs", 1, [](double a, double, double) { return std::abs(a); }},
    {"min", 2, [](double a, double b, double) { return float_extreme<false>(a, b); }},
    {"max", 2, [](double a, double b, double) { return float_extreme<true>(a, b); }},
    {"rsqrt", 1, [](double a, double, double) { return 1 / std::sqrt(a); }},
    {"ex2", 1, [](double a, double, double) { return std::exp2(a); }},
    {"lg2", 1, [](double a, double, double) { return std::log2(a); }},
    {"sin", 1, [](double a, double, double) { return std::sin(a); }},
    {"cos", 1, [](double a, double, double) { return std::cos(a); }},
    {"tanh", 1, [](double a, double, double) { return std::tanh(a); }},
};

u64 compute(I i, u64 a, u64 b, u64 c, u64) {
  const Type type = element_of(i.type);
  const auto flush = [&](double x) { return (i.mode & kFtz) != 0 ? flush_subnormal(x, type) : x; };
  u64 result = 0;
  for (u32 shift = 0; shift <= (is_packed(i.type) ? 16 : 0); shift += 16) {
    const auto source = [&](u64 bits) { return flush(to_double(bits >> shift, type)); };
    double x = kOperations[i.offset].function(source(a), source(b), source(c));
    if ((i.mode & kKeepNan) != 0 && std::isunordered(source(a), source(b))) x = NAN;
    if ((i.mode & kSat) != 0) x = x > 0 ? std::min(x, 1.0) : 0;
    if ((i.mode & kRelu) != 0 && x <= 0) x = 0;
    result |= from_double(flush(to_double(from_double(x, type), type)), type) << shift;
  }
  // The f64 approximations that flush work on the high word alone.
  return type == Type::f64 && (i.mode & kFtz) != 0 ? result & ~low_bits(32) : result;
}

// A comparison is the set of outcomes for which it holds.
enum Outcome : u32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
u32 holds(T a, T b, u32 outcomes) {
  const u32 outcome = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return predicate((outcome & outcomes) != 0);
}

template <class T>
void compare(Warp& warp, I i, u32 mask) {
  u32 result[kLanes];
  const T* a = warp.lanes<T>(i.in[0]);
  const T* b = warp.lanes<T>(i.in[1]);
  for (u32 lane = 0; lane < kLanes; ++lane) result[lane] = holds(a[lane], b[lane], i.mode);
  blend(warp.lanes<u32>(i.out[0]), result, mask);
}

void compare_halves(Warp& warp, I i, u32 mask) {
  for (const u32 lane : Lanes(mask)) {
    const auto source = [&](int at) { return to_double(warp.get(i.in[at], lane), i.type); };
    warp.set(i.out[0], lane, holds(source(0), source(1), i.mode));
  }
}

Execute decode_float_comparison(Decoder& d, Type result, Type type) {
  if (!is_float(type)) return nullptr;
  if (is_packed(type)) d.unsupported();
  d.instruction().type = type;
  d.instruction().mode = 1 + d.require({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu",
                                        "equ", "leu", "gtu", "neu", "geu"});
  const Execute test = type == Type::f32   ? compare<float>
                       : type == Type::f64 ? compare<double>
                                           : compare_halves;
  const Execute execute = finish_comparison(d, test, result, type);
  if (type == Type::f32 && d.take("ftz")) {
    d.filter_input(0, kFlush, false);
    d.filter_input(1, kFlush, false);
  }
  return execute;
}

u64 test_property(I i, u64 a, u64, u64, u64) {
  const double x = to_double(a, i.type);
  const bool subnormal = std::isfinite(x) && flush_subnormal(x, i.type) != x;
  const bool answers[] = {std::isfinite(x), std::isinf(x), !std::isnan(x),
                          std::isnan(x),    subnormal,     std::isfinite(x) && !subnormal};
  return predicate(answers[i.mode]);
}

}  // namespace

Execute decode_float(Decoder& d) {
  const std::string_view op = d.opcode();
  Instruction& instruction = d.instruction();
  const Type type = instruction.type = d.take_type();
  instruction.unit = type == Type::f64 ? Unit::f64 : Unit::f32;
  if (op == "setp") return decode_float_comparison(d, Type::pred, type);
  if (op == "set") return decode_float_comparison(d, type, d.take_type());
  if (!is_float(type)) return nullptr;
  if (op == "testp") {
    instruction.mode =
        d.require({"finite", "infinite", "number", "notanumber", "subnormal", "normal"});
    d.write(0, Type::pred);
    d.read(1, type);
    return scalar(d, test_property);
  }
  const auto* operation = std::ranges::find(kOperations, op, &Operation::name);
  if (operation == std::end(kOperations)) return nullptr;
  d.operands(type, operation->sources);
  instruction.rounding = d.take_rounding();
  const bool approximate = d.choose({"approx", "full"}) == 0 && op != "sqrt";
  const u32 flags = (d.take("ftz") ? kFtz : 0U) | (d.take("sat") ? kSat : 0U) |
                    (d.take("relu") ? kRelu : 0U) | (d.take("NaN") ? kKeepNan : 0U);

  const Execute native = type == Type::f32   ? native_operation<float>(op)
                         : type == Type::f64 ? native_operation<double>(op)
                                             : nullptr;
  if (native == nullptr || approximate || flags >= kRelu) {
    if (operation->function == nullptr || instruction.rounding != Rounding::nearest) return nullptr;
    instruction.mode = flags;
    instruction.offset = operation - kOperations;
    return scalar(d, compute);
  }
  if (flags != 0 && type == Type::f64) d.unsupported();
  if ((flags & kSat) != 0) {
    d.filter_output(0, lanewise<[](float x) { return 0 < x ? std::min(x, 1.0F) : 0.0F; }>, false);
  }
  if ((flags & kFtz) != 0) {
    for (size_t at = 0; at < operation->sources; ++at) d.filter_input(at, kFlush, false);
    d.filter_output(0, kFlush, false);
  }
  instruction.inner = native;
  return instruction.rounding == Rounding::nearest ? native : with_rounding;
}

}  // namespace gpusim
