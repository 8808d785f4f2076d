// Casts and expressions on the device, against the host's. One kernel computes many of them, which
// keeps the compiles few. The CPU runs each as scalars and as vectors.
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "families/common/expression.hpp"
#include "families/common/kernel_builder.hpp"
#include "jit/backend.hpp"
#include "tests/harness/harness.hpp"

namespace accy {
namespace {

constexpr Index kSlot = 8;  // bytes: room for an element of any type
constexpr Index kBatch = 64;

using Bytes = std::vector<std::uint8_t>;

// The device under test; and on x86, the same without FMA or conversions to f16.
std::vector<DeviceInfo> targets() {
  std::vector<DeviceInfo> infos{open_backend(test::device(), 1)->info()};
  if (infos[0].family == "x86-64") infos.push_back(describe_architecture("x86-64-v2"));
  return infos;
}

constexpr std::string_view kProbeKernel = R"(
using given::visit;
#ifdef __CUDA_ARCH__
ACCY_KERNEL(64) { visit<0>(args.in, args.out, args.count, blockIdx.x * 64 + threadIdx.x); }
#else
ACCY_KERNEL() {
#pragma clang loop vectorize(disable) unroll(disable)
  for (Index i = 0; i < args.count; ++i) visit<0>(args.in, args.out, args.count, i);
#pragma nounroll
  for (Index i = 0; i < args.count; i += 4) visit<4>(args.in, args.out + args.bytes, args.count, i);
}
#endif
)";

// Runs `definitions`' function `visit<N>(in, out, count, i)` over elements [0, count), N at a time.
// Returns what it wrote for each N.
std::vector<Bytes> run_probe(const DeviceInfo& target, const std::string& definitions,
                             const Bytes& input, Index count, Index outputs) {
  KernelBuilder builder(target, "common/kernels/element.hpp");
  builder.code(definitions).pointer("in", "const u8", {}).pointer("out", "u8", {});
  Source source = builder.index("count", count).index("bytes", 0).launch().source;
  source.text += kProbeKernel;

  const Index bytes = outputs * count * kSlot;
  const Index forms = target.is_cuda() ? 1 : 2;
  const test::Array<std::uint8_t> in(input);
  const auto out = test::Array<std::uint8_t>::filled({forms * bytes}, 0);
  const std::shared_ptr<Backend> backend = open_backend(test::device(), 1);
  const std::shared_ptr<const Kernel> kernel =
      backend->load(source.name, compiler_for(target.kind).compile(source, target.target), nullptr);
  const std::vector words{std::bit_cast<std::uint64_t>(in.data()),
                          std::bit_cast<std::uint64_t>(out.data()),
                          static_cast<std::uint64_t>(count), static_cast<std::uint64_t>(bytes)};
  backend->submit(
      Steps([&](Queue& queue) { queue.launch(*kernel, {count / kBatch, kBatch}, words); }),
      nullptr);

  const Bytes all = out.values();
  std::vector<Bytes> results;
  results.reserve(forms);
  for (Index form = 0; form < forms; ++form) {
    results.emplace_back(all.begin() + form * bytes, all.begin() + (form + 1) * bytes);
  }
  return results;
}

// The start of `visit`. N is 0 for scalars. Arrays are `count` slots apart.
constexpr std::string_view kAccessors = R"(
#include "families/common/kernels/element.hpp"
template <int N, class To, class From>
ACCY_FN auto get(const u8* array, Index i) {
  const From* from = reinterpret_cast<const From*>(array) + i;
#ifndef __CUDA_ARCH__
  if constexpr (N > 0) return load_as<To, N>(from); else
#endif
  return cast<To>(*from);
}
template <class V>
ACCY_FN void put(u8* array, Index i, V value) {
  *reinterpret_cast<V*>(array + i * sizeof(Lane<V>)) = value;
}
)";

std::string probe_code(const std::string& functions, const std::string& body) {
  return formatted(
      "{}{}\ntemplate <int N> ACCY_FN void visit(const u8* in, u8* out, Index count, Index i) "
      "{{\n{}}}",
      kAccessors, functions, body);
}

Bytes packed(const std::vector<Scalar>& values, DType dtype) {
  Bytes bytes(values.size() * kSlot);
  for (std::size_t i = 0; i < values.size(); ++i)
    store(&bytes[i * size_of(dtype)], dtype, values[i]);
  return bytes;
}

bool same_value(Scalar a, Scalar b) {
  if (a.kind() != Scalar::Kind::floating) return a.as<Index>() == b.as<Index>();
  const auto x = a.as<double>();
  const auto y = b.as<double>();
  return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
}

// Each side of every power of two, and of the ties at which f16, bf16 and f32 round.
std::vector<Scalar> boundary_values(DType dtype) {
  std::vector<Scalar> values{0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 65519.0, 65520.0, 1e300};
  for (const int tie : {0, 8, 11, 24}) {
    for (const int nudge : {-1, 0, 1}) {
      for (const int odd : {1, 3}) {
        for (int power = is_floating(dtype) ? -152 : tie; power < (is_floating(dtype) ? 130 : 64);
             ++power) {
          if (is_floating(dtype)) {
            const double last_place = dtype == DType::f32 ? 0x1p-23 : 0x1p-52;
            const double value = std::ldexp(1 + std::ldexp(odd, -tie) + nudge * last_place, power);
            values.insert(values.end(), {value, -value});
          } else {
            const std::uint64_t value =
                (std::uint64_t{1} << power) + (std::uint64_t(odd) << (power - tie)) + nudge;
            values.insert(values.end(), {value, 0 - value});
          }
        }
      }
    }
  }
  values.resize(round_up(std::ssize(values), kBatch));
  return values;
}

TEST(Casts, MatchTheHostBetweenAllTypes) {
  for (const DeviceInfo& target : targets()) {
    for (const DType from : kRealTypes) {
      // Only conversions of f16 have other code on the second target.
      const bool sampled =
          target.name == targets()[0].name || from == DType::f16 || from == DType::f32;
      if (!sampled && !test::full()) continue;
      Bytes input = packed(boundary_values(from), from);
      Index count = std::ssize(input) / kSlot;
      if (size_of(from) <= 2) {
        count = Index{1} << (8 * size_of(from));
        input.assign(count * kSlot, 0);
        for (Index i = 0; i < count; ++i) std::memcpy(&input[i * size_of(from)], &i, size_of(from));
      }
      std::string body;
      for (const DType to : kRealTypes) {
        body += formatted("put(out + {} * count, i, get<N, {}, {}>(in, i));\n", int(to) * kSlot,
                          type_info(to).kernel_name, type_info(from).kernel_name);
      }
      const auto results = run_probe(target, probe_code("", body), input, count, 13);
      for (const DType to : kRealTypes) {
        for (Index i = 0; i < count; ++i) {
          const Scalar value = load(&input[i * size_of(from)], from);
          const Scalar expected = convert(value, to);
          for (const Bytes& result : results) {
            const Scalar actual = load(&result[int(to) * kSlot * count + i * size_of(to)], to);
            if (same_value(expected, actual)) continue;
            FAIL() << formatted("{}: {} {} as {} is {}, not {}", target.name, from,
                                value.as<double>(), to, actual.as<double>(), expected.as<double>());
          }
        }
      }
    }
  }
}

struct Probed {
  std::string text;
  double ulps = 0;  // how far from the host's result it may be
  long double (*precise)(long double a, long double b) = nullptr;  // stands in for the evaluator
};

// In units of the last place that `dtype` has at `expected`.
double distance_in_ulps(double expected, double actual, DType dtype) {
  const int digits = dtype == DType::f32 ? 24 : 53;
  const int least_exponent = dtype == DType::f32 ? -126 : -1022;
  const int exponent =
      expected == 0 ? least_exponent : std::max(std::ilogb(expected), least_exponent);
  if (!std::isfinite(expected)) return INFINITY;
  return std::abs(actual - expected) / std::ldexp(1, exponent - digits + 1);
}

void expect_as_on_host(const DeviceInfo& target, DType dtype, const std::vector<Probed>& cases,
                       std::vector<Scalar> a, std::vector<Scalar> b) {
  const Index count = round_up(std::ssize(a), kBatch);
  a.resize(count);
  b.resize(count);
  Bytes input = packed(a, dtype);
  const Bytes second = packed(b, dtype);
  input.insert(input.end(), second.begin(), second.end());

  std::vector<Expression> expressions;
  std::string functions;
  std::string body = formatted(
      "const auto a = get<N, Math<{0}>, {0}>(in, i), b = get<N, Math<{0}>, {0}>(in + 8 * count, "
      "i);\n",
      type_info(dtype).kernel_name);
  for (const Probed& c : cases) {
    const std::size_t n = expressions.size();
    expressions.emplace_back("expression", c.text, std::vector<std::string>{"a", "b"}, dtype);
    functions += expressions[n].function(formatted("case{}", n)) + "\n";
    body += formatted("put(out + {} * count, i, case{}(a, b));\n", n * kSlot, n);
  }
  const auto results =
      run_probe(target, probe_code(functions, body), input, count, std::ssize(cases));
  for (std::size_t n = 0; n < cases.size(); ++n) {
    int wrong = 0;
    for (Index i = 0; i < count && wrong == 0; ++i) {
      const Scalar variables[] = {a[i], b[i]};
      const Scalar expected =
          cases[n].precise != nullptr
              ? static_cast<double>(cases[n].precise(a[i].as<double>(), b[i].as<double>()))
              : expressions[n].evaluate(variables);
      for (const Bytes& result : results) {
        const Scalar actual = load(&result[n * kSlot * count + i * size_of(dtype)], dtype);
        if (same_value(expected, actual) ||
            (cases[n].ulps > 0 && distance_in_ulps(expected.as<double>(), actual.as<double>(),
                                                   dtype) <= cases[n].ulps)) {
          continue;
        }
        ++wrong;
        ADD_FAILURE() << formatted("{}: {} in {} of {} and {} is {}, not {}", target.name,
                                   in_quotes(cases[n].text), dtype, a[i].as<double>(),
                                   b[i].as<double>(), actual.as<double>(), expected.as<double>());
      }
    }
  }
}

void expect_on_all_pairs(DType dtype, const std::vector<Probed>& cases,
                         const std::vector<Scalar>& values) {
  std::vector<Scalar> a;
  std::vector<Scalar> b;
  for (const Scalar first : values) {
    a.insert(a.end(), values.size(), first);
    b.insert(b.end(), values.begin(), values.end());
  }
  expect_as_on_host(targets()[0], dtype, cases, a, b);
}

std::vector<Probed> operators_and(const std::vector<Probed>& more) {
  std::vector<Probed> cases{{"a + b"},     {"a - b"},     {"a * b"},         {"a / b"},  {"-a"},
                            {"a < b"},     {"a <= b"},    {"a > b"},         {"a >= b"}, {"a == b"},
                            {"a != b"},    {"a && b"},    {"a || b"},        {"!a"},     {"abs(a)"},
                            {"min(a, b)"}, {"max(a, b)"}, {"a ? b : a + 1"}, {"relu(a)"}};
  cases.insert(cases.end(), {{"a % b"}, {"floor(a)"}, {"ceil(a)"}, {"rint(a)"}, {"isnan(a)"}});
  cases.insert(cases.end(), more.begin(), more.end());
  return cases;
}

TEST(Expressions, IntegerOperatorsMeanWhatTheyDoOnTheHost) {
  const auto cases = operators_and(
      {{"pow(a, b)"}, {"a << b"}, {"a >> b"}, {"a & b"}, {"a | b"}, {"a ^ b"}, {"~a"}});
  for (const DType dtype : kRealTypes) {
    const bool sampled = dtype == DType::boolean || dtype == DType::i8 || dtype == DType::u16 ||
                         dtype == DType::i32 || dtype == DType::i64 || dtype == DType::u64;
    if (is_floating(dtype) || !(sampled || test::full())) continue;
    const std::uint64_t top = std::uint64_t{1} << (8 * size_of(dtype) - 1);
    expect_on_all_pairs(
        dtype, cases, {0, 1, -1, 2, -2, 7, -7, 8, 17, 33, 64, 65, top, top - 1, top + 1, top / 3});
  }
}

TEST(Expressions, FloatingOperatorsRoundOneByOne) {
  const auto cases = operators_and({{"sqrt(a)"}, {"a * a - b"}, {"a * 0.1 + b"}, {"max(a, -inf)"}});
  for (const DType dtype : {DType::f32, DType::f64}) {
    expect_on_all_pairs(dtype, cases,
                        {0.0, -0.0, 1, -1, 3, 0.1, -0.5, 2.5, 1 + 0x1p-12, 1 + 0x1p-11, 1 + 0x1p-27,
                         1 + 0x1p-26, 1e-42, 1e-310, 3e38, INFINITY, -INFINITY, NAN});
  }
}

// Every order of magnitude, and densely where the functions bend or run out of range.
std::vector<Scalar> function_arguments() {
  std::vector<Scalar> values{0.0, -0.0, INFINITY, -INFINITY, NAN, 0.625, 1, -1, 88.72, 88.73};
  Random random(3);
  for (int i = 0; i < (test::full() ? 50'000 : 2'000); ++i) {
    const double centred = 2 * random.unit() - 1;
    values.insert(values.end(), {std::ldexp(centred, static_cast<int>(random.between(-149, 128))),
                                 2 * centred, 16 * centred, 125 * centred});
  }
  return values;
}

// gpusim rounds ex2 correctly, so the bounds that the docs give CUDA's erf and gelu are these and
// what the PTX ISA lets that instruction add.
TEST(Expressions, F32FunctionsAreWithinAFewUlps) {
  std::vector<Scalar> a = function_arguments();
  // Those nearest to multiples of pi / 2, where sin or cos is smallest.
  a.insert(a.end(), {0x1.f37c8ap95, 0x1.47d0fep34, 0x1.f9cbe2p7, 0x1.2d97c8p2, 0x1.fffffep127});
  for (int n = 1; n < 200'000; n += 1 + n / 100) a.emplace_back(n * std::numbers::pi / 2);
  for (const DeviceInfo& target : targets()) {
    expect_as_on_host(target, DType::f32,
                      {{"exp(a)", 1},
                       {"log(a)", 1},
                       {"expm1(a)", 2},
                       {"log1p(a)", 2},
                       {"rsqrt(a)", 1},
                       {"sin(a)", 2},
                       {"cos(a)", 2},
                       {"tanh(a)", 2},
                       {"erf(a)", 2},
                       {"sigmoid(a)", 4},
                       {"silu(a)", 4},
                       {"gelu(a)", 7},
                       {"gelu_tanh(a)", 4}},
                      a, a);
  }
}

double of_any_size(Random& random) {
  return std::ldexp(2 * random.unit() - 1, static_cast<int>(random.between(-1074, 1024)));
}

TEST(Expressions, PowAndRemainderFollowTheHostsLibrary) {
  std::vector<Scalar> a = function_arguments();
  std::vector<Scalar> b = a;
  std::ranges::rotate(b, b.begin() + 4001);
  Random random(4);
  for (int i = 0; i < 2000; ++i) {
    // Bases near 1 with powers that reach both ends of the range, and whole powers of any sign.
    const double base = 1 + std::ldexp(2 * random.unit() - 1, -int(random.between(0, 23)));
    a.insert(a.end(), {base, 8 * random.unit() - 4});
    b.insert(b.end(), {(200 * random.unit() - 108) / std::log(base), random.between(-60, 60)});
  }
  const std::vector<Scalar> specials{0.0, -0.0, 1,     -1,   2,        -2,        3,  -3,
                                     0.5, -0.5, 1e-42, 3e38, INFINITY, -INFINITY, NAN};
  for (const Scalar base : specials) {
    a.insert(a.end(), specials.size(), base);
    b.insert(b.end(), specials.begin(), specials.end());
  }
  // Powers that f32 holds are exact.
  const std::vector<Probed> cases{{"pow(a, b)", 1}, {"a % b"}, {"pow(rint(a) % 200, 3)"}};
  for (const DeviceInfo& target : targets()) expect_as_on_host(target, DType::f32, cases, a, b);

  for (int i = 0; i < 2000; ++i) {
    const double base = 1 + std::ldexp(2 * random.unit() - 1, -int(random.between(0, 50)));
    a.insert(a.end(), {base, of_any_size(random)});
    b.insert(b.end(), {(1500 * random.unit() - 770) / std::log(base), of_any_size(random)});
  }
  expect_as_on_host(targets()[0], DType::f64,
                    {{"pow(a, b)", 2, [](auto x, auto y) { return std::pow(x, y); }},
                     {"a % b"},
                     {"pow(rint(a) % 180, 7)"}},
                    a, b);
}

TEST(Expressions, F64FunctionsAreWithinAFewUlps) {
  std::vector<Scalar> a = function_arguments();
  Random random(5);
  for (int i = 0; i < 2000; ++i) {
    const auto quarters = static_cast<double>(random.between(1, Index{1} << (1 + i % 31)));
    a.insert(a.end(), {of_any_size(random), 1480 * random.unit() - 760, -40 * random.unit(),
                       quarters * std::numbers::pi / 2});
  }
  for (const DeviceInfo& target : targets()) {
    expect_as_on_host(target, DType::f64,
                      {{"exp(a)", 1, [](auto x, auto) { return std::exp(x); }},
                       {"log(a)", 1, [](auto x, auto) { return std::log(x); }},
                       {"tanh(a)", 3, [](auto x, auto) { return std::tanh(x); }},
                       {"erf(a)", 2, [](auto x, auto) { return std::erf(x); }},
                       {"expm1(a)", 2, [](auto x, auto) { return std::expm1(x); }},
                       {"log1p(a)", 2, [](auto x, auto) { return std::log1p(x); }},
                       {"rsqrt(a)", 1, [](auto x, auto) { return 1 / std::sqrt(x); }},
                       {"sin(a)", 2, [](auto x, auto) { return std::sin(x); }},
                       {"cos(a)", 2, [](auto x, auto) { return std::cos(x); }}},
                      a, a);
  }
}

// The far tails of the two gelus magnify the rounding of their argument, on the host too.
TEST(Expressions, F64FunctionsFollowTheHostsLibrary) {
  const std::vector<Scalar> a = function_arguments();
  expect_as_on_host(targets()[0], DType::f64,
                    {{"sigmoid(a)", 6},
                     {"silu(a)", 6},
                     {"gelu(max(a, -3))", 32},
                     {"gelu_tanh(max(a, -3))", 32},
                     {"gelu(a)", 2048},
                     {"gelu(a) + 1", 4},
                     {"gelu_tanh(a) + 1", 4}},
                    a, a);
}

// Each operator on 128 bits, which a sum of a u64 and an i64 takes, and each cast from them.
TEST(Expressions, WideIntegersMeanWhatTheyDoOnTheHost) {
  std::vector<Probed> cases;
  for (const char* text : {"s",
                           "d",
                           "-s",
                           "s < d",
                           "s <= d",
                           "s > d",
                           "s >= d",
                           "s == d",
                           "s != d",
                           "min(s, d)",
                           "max(s, d)",
                           "abs(d)",
                           "relu(d)",
                           "a ? s : d",
                           "s % d",
                           "(s + s + s) % d",
                           "u % i",
                           "u & i",
                           "u | i",
                           "u ^ i",
                           "~(u ^ i)",
                           "s >> i",
                           "i << u",
                           "u * i > s",
                           "u * i % 1000003",
                           "i32(s)",
                           "bool(s)",
                           "f32(d)"}) {
    cases.push_back(
        {formatted("u = u64(a) ^ u64(b) >> 60; i = i64(b) | u8(a > 9); "
                   "s = u + i; d = i - u; {}",
                   text)});
  }
  expect_on_all_pairs(
      DType::f64, cases,
      {0, 1, -1, 7, -33, 0x1p32, 0x1p53, -0x1p53, 0x1.555p61, 0x1p63, -0x1p63, 0x1p64});
}

TEST(Expressions, ALongOneCallsItsFunctions) {
  std::string text = "a";
  for (int term = 0; term < 40; ++term) text += formatted(" + erf(a + {}) * (b % 7)", term);
  expect_on_all_pairs(DType::f32, {{text, 16}}, {0.25, 1, 3, 9.5});
}

TEST(Expressions, TheLongestChainCompiles) {
  std::string chain = "a";
  while (chain.size() + 4 <= 4096) chain += "*b+a";
  expect_on_all_pairs(DType::f32, {{chain}}, {0, 1, -1, 0.5, 0.999, 3, -0.25, 1.001});
}

}  // namespace
}  // namespace accy
