// The grammar, its refusals and the host's evaluator. kernels_test.cpp holds devices to the latter.
#include "families/common/expression.hpp"

#include <cmath>
#include <limits>

#include "tests/harness/harness.hpp"

namespace accy {
namespace {

Expression parsed(std::string_view text, DType dtype) {
  return {"combine", text, {"a", "b"}, dtype};
}

template <class T>
T value_of(std::string_view text, T a = 0, T b = 0) {
  const Scalar variables[] = {a, b};
  return parsed(text, dtype_of<T>).evaluate(variables).template as<T>();
}

std::string repeated(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

TEST(Expression, FollowsThePrecedenceAndGroupingOfC) {
  const std::pair<const char*, int> cases[] = {{"1 + 2 * 3", 7},         {"(1 + 2) * 3", 9},
                                               {"10 - 4 - 3", 3},        {"64 / 8 / 2", 4},
                                               {"7 % 4 * 2", 6},         {"1 << 2 + 1", 8},
                                               {"1 < 1 << 1", 1},        {"2 == 3 < 4", 0},
                                               {"6 & 2 == 2", 0},        {"6 ^ 3 & 1", 7},
                                               {"1 | 1 ^ 1", 1},         {"0 && 1 | 2", 0},
                                               {"1 || 0 && 0", 1},       {"0 || 0 ? 4 : 5", 5},
                                               {"1 ? 2 : 0 ? 3 : 4", 2}, {"-~3", 4},
                                               {"1 ? 0 ? 5 : 6 : 7", 6}, {"!5 + 1", 1},
                                               {"+3 - -2", 5},           {"0xe+1", 15},
                                               {"1e3 + 2.0", 1002},      {" 1\t+\r\n2 ", 3},
                                               {"max(min(9, 4), 2)", 4}, {"abs(-3) + relu(-3)", 3},
                                               {"3 >= 3 != 3 <= 2", 1}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(value_of<int>(text), expected) << text;
}

TEST(Expression, DefinesEveryIntegerOperation) {
  constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
  EXPECT_EQ(value_of<int>("a / b", 7, 0), 0);
  EXPECT_EQ(value_of<int>("a % b", 7, 0), 0);
  EXPECT_EQ(value_of<int>("a / b", -7, 2), -3);
  EXPECT_EQ(value_of<int>("a % b", -7, 2), -1);
  EXPECT_EQ(value_of<std::int64_t>("a / b", kLowest, -1), kLowest);
  EXPECT_EQ(value_of<std::int64_t>("a % b", kLowest, -1), 0);
  EXPECT_EQ(value_of<std::int64_t>("abs(a)", kLowest), kLowest);
  EXPECT_EQ(value_of<int>("a << b", 1, 33), 2);
  EXPECT_EQ(value_of<std::int8_t>("a >> b", -128, -1), -1);
  EXPECT_EQ(value_of<std::uint8_t>("a >> b", 128, 15), 1);
  EXPECT_EQ(value_of<std::uint8_t>("(a + b) / 2", 200, 100), 22) << "no promotion to int";
  EXPECT_EQ(value_of<std::uint32_t>("a / b", 5, 0xffffffff), 0U);
}

TEST(Expression, TreatsBoolAsNumPyDoes) {
  EXPECT_TRUE(value_of<bool>("a + b == 1", true, true));
  EXPECT_FALSE(value_of<bool>("a * b", true, false));
  EXPECT_FALSE(value_of<bool>("~a", true));
}

TEST(Expression, ReadsLiteralsExactly) {
  EXPECT_EQ(value_of<std::uint64_t>("18446744073709551615"), ~std::uint64_t{0});
  EXPECT_EQ(value_of<std::int64_t>("9007199254740993"), 9007199254740993);
  EXPECT_EQ(value_of<std::int64_t>("-9223372036854775808"), INT64_MIN);
  EXPECT_EQ(value_of<int>("0XFFFFFFFF"), -1);
  EXPECT_EQ(value_of<double>("0x1.8p-1 + .25 + 1.E+1 + 0x10"), 27.0);
  EXPECT_EQ(value_of<float>("1e-45"), 0x1p-149F);
  // Just above a tie, which a detour through double would round down.
  EXPECT_EQ(value_of<float>("1.00000005960464477539062500001"), 1 + 0x1p-23F);
  EXPECT_EQ(value_of<float>("-inf"), -INFINITY);
  EXPECT_TRUE(std::isnan(value_of<float>("nan")));
}

TEST(Expression, LetsNumbersWrapWhereOnlyTheirBitsCount) {
  EXPECT_EQ(value_of<std::int8_t>("a & 255", -3), -3);
  EXPECT_EQ(value_of<std::uint8_t>("a * -1", 3), 253);
  EXPECT_EQ(value_of<std::int8_t>("a == 0xff", -1), 1);
  EXPECT_EQ(value_of<std::int8_t>("a > -128 && a < 127", 0), 1);
}

TEST(Expression, RoundsAfterEachOperator) {
  EXPECT_EQ(value_of<float>("a * a - b", 1 + 0x1p-12F, 1 + 0x1p-11F), 0);
  EXPECT_TRUE(std::isnan(value_of<float>("max(a, b)", NAN, 1)));
  EXPECT_TRUE(std::isnan(value_of<float>("min(a, b)", 1, NAN)));
  EXPECT_NEAR(value_of<double>("gelu(a)", 1), 0.8413447460685429, 1e-15);
  EXPECT_NEAR(value_of<double>("gelu_tanh(a)", 1), 0.8411919906082768, 1e-15);
  EXPECT_NEAR(value_of<double>("silu(a)", -1), -0.2689414213699951, 1e-15);
}

TEST(Expression, RefusalsGiveThePositionAndTheCause) {
  const struct {
    std::string_view text;
    DType dtype;
    std::vector<std::string> words;
  } cases[] = {
      {"", DType::f32, {"combine", "position 1", "expected a value", "the end"}},
      {"a +", DType::f32, {"position 4", "expected a value"}},
      {"a b", DType::f32, {"position 3", "expected an operator"}},
      {"(a + b", DType::f32, {"position 7", ")"}},
      {"a ? b", DType::f32, {"position 6", ":"}},
      {"a = b", DType::f32, {"position 3", "="}},
      {"a; return 0", DType::f32, {"position 2", ";"}},
      {"a /* b */", DType::f32, {"position 4"}},
      {"a × b", DType::f32, {"position 3"}},
      {std::string_view("a\0+b", 4), DType::f32, {"position 2"}},
      {"a + c", DType::f32, {"position 5", "unknown name", "a, b"}},
      {"tan(a)", DType::f32, {"unknown function", "tan", "gelu_tanh"}},
      {"d = a", DType::f32, {"position 6", ";"}},
      {"d = a;", DType::f32, {"position 7", "expected a value"}},
      {"d = d + 1; d", DType::f32, {"position 5", "unknown name"}},
      {"d = a; c", DType::f32, {"unknown name", "a, b, d"}},
      {"unused = 1.2.3; a", DType::f32, {"not a number"}},
      {"inf = a; b", DType::f32, {"position 5", "taken"}},
      {"index(0)", DType::f32, {"index", "map or an epilogue"}},
      {"f32(a, b)", DType::f32, {"f32 takes 1 argument, not 2"}},
      {"k = 200; a / k", DType::i8, {"position 5", "200", "range of i8"}},
      {"min(a)", DType::f32, {"min of one argument reduces a row", "only a map"}},
      {"a + sum(b)", DType::f32, {"position 5", "sum of one argument", "only a map"}},
      {"min(a, b, a)", DType::f32, {"min takes 2 arguments, not 3"}},
      {"abs()", DType::f32, {"abs takes 1 argument, not 0"}},
      {"a ^ b", DType::f32, {"position 3", "^", "integer", "f32"}},
      {"~a", DType::f64, {"~", "integer"}},
      {"i32(a) / 2 & 1", DType::f32, {"position 12", "&", "integers", "cast"}},
      {"b + exp(a)", DType::i32, {"position 5", "exp", "floating", "i32"}},
      {"a * 0.5", DType::i32, {"position 5", "0.5", "whole", "i32"}},
      {"inf", DType::i64, {"inf", "whole"}},
      {"256", DType::u8, {"256", "range of u8"}},
      {"a % 128", DType::i8, {"position 5", "128", "range of i8", "%"}},
      {"(-129) / a", DType::i8, {"position 2", "-129", "range of i8"}},
      {"max(a, -1)", DType::u64, {"position 8", "-1", "range of u64", "max"}},
      {"a / 3e9", DType::i32, {"3e9", "range of i32"}},
      {"2", DType::boolean, {"range of bool"}},
      {"18446744073709551616", DType::u64, {"range of u64"}},
      {"1e39", DType::f32, {"range of f32"}},
      {"0.5f", DType::f32, {"0.5f", "suffix"}},
      {"1.2.3", DType::f32, {"not a number"}},
      {"0x", DType::i32, {"not a number"}},
      {"010", DType::i32, {"octal"}},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.text);
    test::expect_refusal([&] { parsed(c.text, c.dtype); }, c.words);
  }
}

Expression mapping(std::string_view text, std::vector<DType> inputs, DType output) {
  std::vector<std::string> names{"a", "b", "c"};
  names.resize(inputs.size());
  return {"expression", text, {names, std::move(inputs), output, DType::f32, Dims{2, 300}}};
}

TEST(Expression, WorksInATypeThatHoldsItsInputs) {
  using enum DType;
  const struct {
    const char* why;
    std::vector<DType> inputs;
    DType output;
    DType working;
    const char* text = "a";
  } cases[] = {
      {"halves compute in f32", {f16, bf16}, f16, f32},
      {"f32 holds 16 bits", {i16, u16, f32}, f32, f32},
      {"but not 32", {i32, f32}, boolean, f64},
      {"a floating output", {u32}, f16, f64},
      {"an output that is no wider", {f32}, i32, f32},
      {"a wider output", {f32}, i64, f64},
      {"NumPy's integers", {i8, u8}, u8, i16},
      {"the inputs' sign, in an output as wide", {i32}, u32, i32},
      {"and in a wider one", {i8}, u16, i32},
      {"bools have none", {boolean}, u32, u32},
      {"a floating cast", {u8}, u8, f32, "f16(a)"},
      {"which holds the integers too", {i32}, i32, f64, "f32(a)"},
      {"no other cast", {u8}, u8, u8, "i64(a)"},
      {"nor a position", {f32}, f32, f32, "a + index(1)"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(mapping(c.text, c.inputs, c.output).working_type(), c.working) << c.why;
  }
}

TEST(Expression, RefusesAnAxisThatTheResultLacks) {
  const auto parse = [](std::string_view text) { mapping(text, {}, DType::i32); };
  test::expect_refusal([&] { parse("index(2)"); }, {"position 7", "no axis 2", "[2, 300]"});
  test::expect_refusal([&] { parse("index(-3)"); }, {"no axis -3"});
  test::expect_refusal([&] { parse("index(0.5)"); }, {"position 7", "an axis"});
}

TEST(Expression, HasNames) {
  EXPECT_EQ(value_of<int>("d = a - b; d * d", 2, 5), 9);
  EXPECT_EQ(value_of<int>("h = a; h = h + 1; max = max(h, b); max * h", 2, 5), 15);
  EXPECT_EQ(value_of<int>("first = a; second = b; first", 2, 5), 2);
  // Spelled out at each use, this would take 2^200 terms.
  const std::string doubling = "d = a;" + repeated("d = d + d;", 200) + "d";
  EXPECT_EQ(value_of<double>(doubling, 1), 0x1p200);
  const Scalar one[] = {1};
  const Expression of_integers = mapping(doubling, {DType::i64}, DType::f64);
  EXPECT_EQ(of_integers.evaluate(one).as<double>(), 0x1p200);
  EXPECT_LT(of_integers.canonical().size(), 5000);
}

TEST(Expression, RaisesIntegersToPowers) {
  EXPECT_EQ(value_of<int>("pow(a, b)", -3, 5), -243);
  EXPECT_EQ(value_of<int>("pow(a, b)", 0, 0), 1);
  EXPECT_EQ(value_of<int>("pow(a, b)", 2, -1), 0);
  EXPECT_EQ(value_of<int>("pow(a, b)", -1, -3), -1);
  EXPECT_EQ(value_of<std::uint8_t>("pow(a, b)", 3, 6), 729 % 256);
}

TEST(Expression, KeepsToItsLimits) {
  const auto nested = [](int levels) {
    return repeated("(", levels) + "a" + repeated(")", levels);
  };
  EXPECT_EQ(value_of<int>(nested(64), 5), 5);
  for (const std::string& text : {nested(65), repeated("(", 4096), repeated("abs(", 1000),
                                  repeated("-", 4000) + "a", repeated("a?", 2000)}) {
    test::expect_refusal([&] { parsed(text, DType::i32); }, {"nesting", "64"});
  }
  const std::string longest = "a" + repeated("+a", 2047) + " ";
  EXPECT_EQ(value_of<int>(longest, 1), 2048);
  EXPECT_EQ(value_of<int>(repeated("a?1:", 1000) + "7", 0), 7);
  test::expect_refusal([&] { parsed(longest + " ", DType::i32); }, {"4097", "4096"});
}

TEST(Expression, HasOneCanonicalSpelling) {
  EXPECT_EQ(parsed("((a)+ 2*b)", DType::i32).canonical(), "add(a, mul(0x2, b))");
  EXPECT_EQ(parsed("a < 0.50 ? b : -a", DType::f32).canonical(),
            "choose(less(a, 0x3f000000), b, negate(a))");
  EXPECT_EQ(parsed("~a", DType::boolean).canonical(), "logical_not(a)");
  EXPECT_EQ(mapping("y = u8(a); y * index(-1)", {DType::f32}, DType::f32).canonical(),
            "n0 = u8(a); mul(n0, index(1))");
  EXPECT_EQ(mapping("a * 0.5 + 2", {DType::i32}, DType::f32).canonical(),
            "add(mul(a, 0x3f000000), 0x40000000)")
      << "stored keys spell numbers in the key's type, though this works in f64";
}

TEST(Expression, KnowsWhetherItIsApproximate) {
  EXPECT_FALSE(parsed("sqrt(a / b)", DType::f32).approximate());
  EXPECT_TRUE(parsed("a + tanh(b)", DType::f32).approximate());
}

}  // namespace
}  // namespace accy
