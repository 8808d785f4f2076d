#include "tools/choice-bench/problems.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "accy/ops/matmul.hpp"
#include "accy/ops/scan.hpp"
#include "accy/ops/sort.hpp"
#include "runtime/tables/key.hpp"

namespace accy::choice_bench {
namespace {

struct Range {
  char letter;
  Index low;
  Index high;
};

// Sizes, and bounds on their product.
struct Space {
  std::vector<Range> sizes;
  Index least;
  Index most;
};

// A matrix whose sizes are letters.
struct Input {
  DType dtype;
  std::string_view letters;
  bool column_major = false;
};

struct Variant {
  std::string_view group;
  Space space;
  OwnedOp op;
  std::vector<Input> inputs;
  std::string_view flags = "";  // what `op` and `result` are on the command line
  std::optional<DType> result{};
};

const std::vector<Variant>& variants() {
  using enum DType;
  static const Space product{{{'M', 1, 2048}, {'N', 16, 2048}, {'K', 16, 2048}}, 1 << 14, 1 << 28};
  static const Space sorted{{{'R', 1, 16384}, {'N', 8, 1 << 20}}, 1 << 10, 1 << 20};
  static const Space scanned{{{'R', 1, 16384}, {'N', 8, 1 << 21}}, 1 << 10, 1 << 21};
  static const std::vector<Variant> all = {
      {"matmul", product, Matmul{}, {{f32, "MK"}, {f32, "KN"}}},
      {"matmul", product, Matmul{}, {{f32, "MK"}, {f32, "KN", true}}},
      {"matmul", product, Matmul{}, {{f64, "MK", true}, {f64, "KN"}}},
      {"sort", sorted, Sort{}, {{f32, "RN"}}},
      {"sort", sorted, Sort{}, {{u64, "RN"}}},
      {"sort", sorted, Sort{.axis = 0}, {{i16, "NR"}}, " --axis 0"},
      {"sort", sorted, Sort{}, {{i32, "RN"}, {i32, "RN"}}},
      {"sort", sorted, Argsort{}, {{f32, "RN"}}},
      {"scan", scanned, Scan{}, {{f32, "RN"}}},
      {"scan", scanned, Scan{}, {{i64, "RN"}}},
      {"scan", scanned, Scan{.axis = 0}, {{f32, "NR"}}, " --axis 0"},
      {"scan", scanned, Scan{.combine = "max"}, {{i32, "RN"}}, " --combine max"},
      {"scan", scanned, Scan{}, {{u8, "RN"}}, " --dtype i32", i32}};
  return all;
}

using Sizes = std::array<Index, 128>;  // by letter

// Applications favour round sizes, so half of them are multiples of 16.
Sizes draw_sizes(const Space& space, Random& random) {
  while (true) {
    Sizes sizes{};
    Index product = 1;
    for (const auto& [letter, low, high] : space.sizes) {
      const double real = double(low) * std::pow(double(high) / double(low), random.unit());
      const Index step = random.chance(0.5) && real >= 16 ? 16 : 1;
      product *= sizes[letter] = std::llround(real / double(step)) * step;
    }
    if (product >= space.least && product <= space.most) return sizes;
  }
}

template <class Spell>
std::string line_of(const Variant& variant, Spell spell) {
  std::string line(variant.op.view().name);
  for (const auto& [dtype, letters, column_major] : variant.inputs) {
    line += formatted(" {}:{}x{}", dtype, spell(letters[0]), spell(letters[1]));
    if (column_major) line += formatted("@1,{}", spell(letters[0]));
  }
  return line.append(variant.flags);
}

}  // namespace

Drawn draw(std::uint64_t seed, std::string_view group, int number, const DeviceInfo& device) {
  std::vector<const Variant*> eligible;
  for (const Variant& variant : variants()) {
    if (variant.group == group) eligible.push_back(&variant);
  }
  const Variant& variant = *eligible.at(number % eligible.size());
  Random random(Fingerprint().add(seed).add(group).add(number).value());
  const Sizes sizes = draw_sizes(variant.space, random);

  std::vector<Layout> layouts;
  for (const auto& [dtype, letters, column_major] : variant.inputs) {
    layouts.push_back(Layout::row_major(dtype, {sizes[letters[0]], sizes[letters[1]]}));
    if (column_major) layouts.back().strides = {Index{1}, sizes[letters[0]]};
  }
  const OpView op = variant.op.view();
  const Family& family = find_family(builtin_families(), op.name);
  for (Layout& output : family.outputs(op, layouts, variant.result)) {
    layouts.push_back(std::move(output));
  }
  return {variant.group, line_of(variant, [&](char letter) { return sizes[letter]; }),
          Signature::of_layouts(family, op, layouts, device)};
}

std::string grid_workload() {
  std::string text;
  for (const Variant& variant : variants()) {
    std::string grid;
    std::string letters;
    for (const auto& [letter, low, high] : variant.space.sizes) {
      grid += formatted("{}={}..{},", letter, low, high);
      letters += letter;
    }
    text += formatted("{} --grid {}{}={}..{}\n", line_of(variant, [](char c) { return c; }), grid,
                      letters, variant.space.least, variant.space.most);
  }
  return text;
}

}  // namespace accy::choice_bench
