// The seeded test that decides whether a `combine` may be regrouped. An operator that fails it by
// mistake only runs slower, so the values range widely.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <complex>

#include "families/common/combiner.hpp"
#include "families/common/memo.hpp"
#include "families/common/types.hpp"

namespace accy {
namespace {

constexpr int kTriples = 384;

// Holds any floating result.
using Inexact = std::complex<double>;

// Operands like the input's elements and their totals: whole or signed only if those are.
class TrialOperands {
 public:
  TrialOperands(std::string_view text, const Combiner& combiner, DType input)
      : input_(part_type(input)),
        complex_(is_complex(input)),
        most_bits_(is_inexact(combiner.accumulator)
                       ? 40
                       : 8 * bytes_of(combiner.accumulator) - (has_negatives(input) ? 1 : 0)) {
    // An operator changes its behaviour at the numbers that it names.
    for (const char* at = text.data(); at != text.data() + text.size();) {
      double number = 0;
      const auto [end, error] = std::from_chars(at, text.data() + text.size(), number);
      if (error == std::errc() && std::isfinite(number)) named_.push_back(std::abs(number));
      at = std::max(end, at + 1);
    }
    // NaN breaks every operator that compares, so only one that looks for it is tried on it.
    const std::string spelling = combiner.combine.canonical();
    for (const std::string_view test : {"equal(a, a)", "equal(b, b)", "isnan("}) {
      if (is_inexact(input) && spelling.find(test) != std::string::npos) named_.push_back(NAN);
    }
  }

  // Small whole numbers, which meet ties and zeros; or numbers of one magnitude; or a mixture.
  std::array<Scalar, 3> triple() {
    const double small = random_.pick({1.0, 0.0, 0.0, 0.4});
    const int magnitude =
        static_cast<int>(random_.between(is_floating(input_) ? -8 : 1, most_bits_));
    std::array<Scalar, 3> operands;
    const auto draw = [&] { return random_.chance(small) ? special() : any(magnitude); };
    for (Scalar& operand : operands) {
      operand = draw();
      if (complex_) operand = Scalar::complex(operand.as<double>(), draw().as<double>());
    }
    return operands;
  }

 private:
  bool negative() { return has_negatives(input_) && random_.chance(0.4); }

  Scalar special() {
    double value = double(random_.between(0, 4));
    if (!named_.empty() && random_.chance(0.4)) value = named_[random_.bits() % named_.size()];
    if (negative()) value = -value;
    return is_floating(input_) ? Scalar(value) : convert(value, DType::i64);
  }

  Scalar any(int magnitude) {
    // Floats get few digits, so that terms which should cancel do.
    auto whole =
        static_cast<Index>(random_.bits() >> (64 - (is_floating(input_) ? 12 : magnitude)));
    if (negative()) whole = -whole;
    if (!is_floating(input_)) return whole;
    return std::ldexp(double(whole), magnitude - 12);
  }

  Random random_{1};
  DType input_;  // or the type of its parts
  bool complex_;
  Index most_bits_;
  std::vector<double> named_;
};

bool is_nan(Scalar value) { return std::isnan(value.as<double>()) || std::isnan(value.imag()); }

// Both were computed from those operands in f64.
bool agree_within(double tolerance, Inexact left, Inexact right,
                  std::initializer_list<Scalar> operands) {
  double scale = 0x1p-8;
  for (const Scalar& operand : operands) {
    scale = std::max(scale, std::abs(operand.as<Inexact>()));
  }
  // An overflow, or a pole.
  if (!std::isfinite(std::abs(left - right))) return true;
  const double least = std::min(std::abs(left), std::abs(right));
  return least > 1e12 * scale || std::abs(left - right) <= tolerance * std::max(scale, least);
}

// Results far below their operands, as of a + 1e-12 * b, agree within any tolerance. They can also
// be what rounding left of terms that cancel, but only in a few triples.
constexpr int kMostUnlikeResults = 6;
bool are_unlike(Inexact left, Inexact right) {
  return std::isnormal(std::abs(left)) && std::isnormal(std::abs(right)) &&
         std::abs(left / right - 1.0) > 1e-3;
}

// Whether it is a product in disguise: after a 0 the loop stays there, while a group of later
// elements overflows, and makes NaN of it. Kernels guard only the plain product against that.
bool loses_a_zero(const Combiner& combiner) {
  const Scalar zero = 0.0;
  Scalar group = 1024.0;
  if (combiner.apply(zero, group).as<Inexact>() != 0.0) return false;
  for (int doubling = 0; doubling < 16; ++doubling) {
    if (is_nan(combiner.apply(zero, group))) return true;
    group = combiner.apply(group, group);
  }
  return false;
}

bool passes_trials(std::string_view combine, DType input, DType output) {
  const DType accumulator = accumulator_type(input, output);
  const bool floating = is_inexact(accumulator);
  const Combiner combiner(combine, "", input,
                          floating ? promoted_type(accumulator, DType::f64) : output);
  if (combiner.kind != Combine::expression) return true;
  if (floating && loses_a_zero(combiner)) return false;

  // Far below what f32 could show; for f64, room for an operator that cancels some of its digits.
  const double tolerance = part_type(accumulator) == DType::f64 ? 1e-12 : 1e-9;
  TrialOperands operands(combine, combiner, input);
  int unlike = 0;
  for (int trial = 0; trial < kTriples; ++trial) {
    const auto [a, b, c] = operands.triple();
    const Scalar ab = combiner.apply(a, b);
    const Scalar bc = combiner.apply(b, c);
    const Scalar left = combiner.apply(ab, c);
    const Scalar right = combiner.apply(a, bc);
    // NaN that a triple brings counts, unlike NaN from an overflow.
    const bool given_nan = is_nan(a) || is_nan(b) || is_nan(c);
    if (given_nan && is_nan(left) != is_nan(right)) return false;
    const bool agree = floating ? agree_within(tolerance, left.as<Inexact>(), right.as<Inexact>(),
                                               {a, b, c, ab, bc})
                                : left.as<Index>() == right.as<Index>();
    unlike += floating && are_unlike(left.as<Inexact>(), right.as<Inexact>());
    if (!agree || unlike > kMostUnlikeResults) return false;
  }
  return true;
}

}  // namespace

bool is_associative(std::string_view combine, DType input, DType output) {
  if (classify_combine(combine) != Combine::expression) return true;
  constinit static Memo<bool> answers;
  return answers.get(formatted("{} {} {}", input, output, combine),
                     [&] { return passes_trials(combine, input, output); });
}

}  // namespace accy
