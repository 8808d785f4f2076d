// Parsing, searching and lowering, with no kernel compiled.
#include <algorithm>
#include <set>

#include "families/einsum/lowering.hpp"
#include "families/einsum/search.hpp"
#include "tests/harness/harness.hpp"

namespace accy::einsum {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::string_view kAllLabels =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr Strategy kSearching[] = {Strategy::automatic, Strategy::greedy, Strategy::beam,
                                   Strategy::anytime};

std::vector<Layout> f32_layouts(const std::vector<Dims>& shapes) {
  std::vector<Layout> layouts;
  layouts.reserve(shapes.size());
  for (const Dims& shape : shapes) layouts.push_back(Layout::row_major(DType::f32, shape));
  return layouts;
}

Contraction contraction_of(std::string_view text, const std::vector<Dims>& shapes) {
  const std::vector<Layout> layouts = f32_layouts(shapes);
  const Equation equation(text, layouts);
  std::vector<Operand> operands;
  operands.reserve(layouts.size() + 1);
  for (const Layout& layout : layouts) operands.push_back({layout});
  operands.push_back({Layout::row_major(DType::f32, equation.output_shape())});
  return {equation, operands};
}

struct Lowering {
  Lowering(const Einsum& op, const std::vector<Dims>& shapes, Device::Kind kind = Device::Kind::cpu)
      : program(lower(contraction_of(op.equation, shapes), op, kind).plain.program) {}

  std::vector<Dims> path() const { return std::get<std::vector<Dims>>(program.facts[0].value); }
  double flops() const { return std::get<double>(program.facts[1].value); }
  double peak_bytes() const { return std::get<double>(program.facts[2].value); }
  std::vector<Dims> slice_shapes() const {
    if (program.facts.size() < 4) return {};
    return std::get<std::vector<Dims>>(program.facts[3].value);
  }
  std::string calls() const {
    std::vector<std::string> names;
    names.reserve(program.steps.size());
    for (const Step& step : program.steps) {
      if (const auto* call = std::get_if<Call>(&step)) names.emplace_back(call->op.view().name);
    }
    return joined(names, " ");
  }

  Program program;
};

// An equation as plain text and numbers, for the brute force.
struct Instance {
  std::vector<std::string> terms;
  std::string output;
  Dims sizes;  // by place in kAllLabels

  // Each label is on two operands or more, or on one and the output.
  static Instance draw(int operands, int labels, int most_holders, Random& random) {
    Instance made{std::vector<std::string>(operands), "", {}};
    for (const char label : kAllLabels.substr(0, labels)) {
      made.sizes.push_back(random.between(2, labels > 30 ? 2 : 7));
      std::set<Index> holders;
      for (Index draws = random.between(2, most_holders); draws > 0; --draws) {
        holders.insert(random.between(0, operands - 1));
      }
      for (const Index holder : holders) made.terms[holder] += label;
      if (holders.size() == 1 || random.chance(0.1)) made.output += label;
    }
    return made;
  }

  std::vector<Dims> shapes() const {
    std::vector<Dims> all(terms.size());
    for (std::size_t i = 0; i < terms.size(); ++i) {
      for (const char label : terms[i]) all[i].push_back(sizes[kAllLabels.find(label)]);
    }
    return all;
  }

  Network network() const {
    return contraction_of(joined(terms, ",") + "->" + output, shapes()).network;
  }

  // Does one step of a path in NumPy's convention, and returns its FLOPs.
  double contract(std::vector<std::string>& list, int first, int second) const {
    const std::string both = list[first] + list[second];
    list.erase(list.begin() + second);
    list.erase(list.begin() + first);
    std::string needed = output;
    for (const std::string& term : list) needed += term;
    std::string kept;
    double count = 1;
    bool sums = false;
    for (std::size_t at = 0; at < both.size(); ++at) {
      if (both.find(both[at]) != at) continue;
      count *= double(sizes[kAllLabels.find(both[at])]);
      if (needed.find(both[at]) == std::string::npos) {
        sums = true;
      } else {
        kept += both[at];
      }
    }
    list.push_back(kept);
    return sums ? 2 * count : count;
  }

  double flops_of(const Einsum& op) const {
    std::vector<std::string> list = terms;
    double total = 0;
    for (const auto [a, b] : by_position(find_path(network(), op))) total += contract(list, a, b);
    EXPECT_EQ(list.size(), 1U);
    return total;
  }

  // Over every sequence of pairs.
  double least_flops(const std::vector<std::string>& list) const {
    double least = list.size() == 1 ? 0 : HUGE_VAL;
    for (int second = 1; second < std::ssize(list); ++second) {
      for (int first = 0; first < second; ++first) {
        std::vector<std::string> rest = list;
        const double step = contract(rest, first, second);
        if (step < least) least = std::min(least, step + least_flops(rest));
      }
    }
    return least;
  }
};

TEST(EinsumEquation, OutputShapes) {
  const struct {
    const char* text;
    std::vector<Dims> shapes;
    Dims output;
  } cases[] = {
      {"", {{}}, {}},
      {"ba", {{2, 3}}, {3, 2}},
      {"aZ1", {{2, 3, 4}}, {4, 3, 2}},
      {"ii", {{3, 3}}, {}},
      {"i...j,j...", {{2, 5, 1, 3}, {3, 4}}, {5, 4, 2}},
      {"i->...i", {{3}}, {3}},
      {"ij,ij->ij", {{1, 0}, {2, 1}}, {2, 0}},
  };
  for (const auto& [text, shapes, output] : cases) {
    EXPECT_EQ(Equation(text, f32_layouts(shapes)).output_shape(), output) << text;
  }
}

TEST(EinsumEquation, RefusalsNameTheCause) {
  const Dims matrix{2, 3};
  const struct {
    Einsum op;
    std::vector<Dims> shapes;  // with the output's
    std::vector<std::string> words;
  } cases[] = {
      {{"ij,jk->il"}, {matrix, {3, 2}, {2, 2}}, {"'l' is in no input", "i, j, k"}},
      {{"ij,jk"}, {matrix, matrix, matrix}, {"'j' has sizes 3 and 2", "operand 1 is f32[2, 3]"}},
      {{"...,..."}, {{2}, {3}, {3}}, {"'...' has sizes 2 and 3"}},
      {{"ii"}, {{1, 3}, {}}, {"'i' repeats on axes of sizes 1 and 3"}},
      {{"ij->ii"}, {matrix, {2, 2}}, {"repeats the label 'i'"}},
      {{"ijk"}, {matrix, matrix}, {"rank 2", "3 labels"}},
      {{"ijk..."}, {matrix, matrix}, {"rank 2", "3 labels"}},
      {{"ij,jk"}, {matrix, matrix}, {"2 operands", "has 1"}},
      {{"...j->j"}, {matrix, {3}}, {"needs a '...'"}},
      {{"i..j"}, {matrix, matrix}, {"position 2", "ellipsis"}},
      {{"...i..."}, {matrix, matrix}, {"second '...'"}},
      {{"ij - > ji"}, {matrix, matrix}, {"position 4", "'->'"}},
      {{"ij->i->"}, {matrix, {}}, {"second '->'"}},
      {{"ij->i,j"}, {matrix, {}}, {"one output"}},
      {{"i_"}, {matrix, matrix}, {"'_' at position 2"}},
      {{"ié"}, {matrix, matrix}, {"0xc3"}},
      {{"ij->ji"}, {matrix, matrix}, {"out is f32[2, 3]", "[3, 2]"}},
      {{"ij->ij"}, {{1, 3}, matrix}, {"out is f32[2, 3]", "[1, 3]"}},
      {{.equation = "ij", .beam_width = 0}, {matrix, matrix}, {"beam_width is 0"}},
      {{.equation = "ij", .memory_limit = -1}, {matrix, matrix}, {"memory_limit is -1"}},
      {{.equation = ",,", .strategy = Strategy::optimal, .exact_state_limit = 7},
       {{}, {}, {}, {}},
       {"8 states", "exact_state_limit of 7"}},
  };
  const auto refused = [](const Einsum& op, const std::vector<Layout>& layouts,
                          const std::vector<std::string>& words) {
    std::vector<Tensor> tensors;
    tensors.reserve(layouts.size());
    for (const Layout& layout : layouts) tensors.push_back(layout.at(nullptr));
    test::expect_refusal([&] { prepare(op, tensors); }, words);
  };
  for (const auto& [op, shapes, words] : cases) refused(op, f32_layouts(shapes), words);

  const Layout scalar;
  refused({std::string(4097, ' ')}, {scalar, scalar}, {"4096"});
  refused({std::string(63, ',')}, {scalar, scalar}, {"64 operands", "63"});
  refused({std::string(18, ','), Strategy::optimal}, {20, scalar}, {"524288", "262144"});
  refused({","}, {3, Layout{DType::boolean}}, {"bool"});
}

TEST(EinsumSearch, OptimalEqualsBruteForce) {
  Random random(1);
  for (int round = 0; round < (test::full() ? 600 : 40); ++round) {
    const int operands = round % 20 == 0 ? 7 : 2 + round % 5;
    const Instance instance = Instance::draw(operands, int(random.between(1, 12)), 4, random);
    const double least = instance.least_flops(instance.terms);
    SCOPED_TRACE(joined(instance.terms, ",") + "->" + instance.output);
    EXPECT_EQ(instance.flops_of({.strategy = Strategy::optimal}), least);
    EXPECT_EQ(instance.flops_of({}), least);
    const Network network = instance.network();
    EXPECT_EQ(network.flops(find_path(network, {})), least);
  }
}

TEST(EinsumSearch, StrategiesRankAsTheyShould) {
  Random random(2);
  for (int round = 0; round < 20; ++round) {
    const Instance instance = Instance::draw(13, 20, 3, random);
    const auto flops = [&](Strategy strategy) { return instance.flops_of({.strategy = strategy}); };
    // The bound that prunes the exact search must lose nothing.
    const Network network = instance.network();
    const double least =
        network.flops(*exact_search(network, network.operands, {network.output}, HUGE_VAL));
    EXPECT_EQ(flops(Strategy::optimal), least);
    EXPECT_FALSE(exact_search(network, network.operands, {network.output}, HUGE_VAL, 1000));
    EXPECT_LE(flops(Strategy::automatic), 1.5 * least);
    EXPECT_LE(flops(Strategy::automatic), flops(Strategy::greedy));
    EXPECT_LE(flops(Strategy::anytime), std::min(flops(Strategy::beam), flops(Strategy::greedy)));
  }
}

TEST(EinsumSearch, EveryStrategyEndsAtTheLimits) {
  Random random(3);
  for (const int most_holders : {2, 5, 60}) {
    const Instance instance = Instance::draw(63, 62, most_holders, random);
    const Network network = instance.network();
    for (const Strategy strategy : kSearching) {
      const double flops = instance.flops_of({.strategy = strategy});
      EXPECT_NEAR(network.flops(find_path(network, {.strategy = strategy})) / flops, 1, 1e-12);
    }
  }
}

TEST(EinsumLowering, ReportsThePathItsFlopsAndItsPeak) {
  const std::vector<Dims> shapes{{64, 2}, {2, 64}, {64, 8}, {8, 5}};
  const Lowering in_turn({"ij,jk,kl,lm->il", Strategy::left_to_right}, shapes);
  EXPECT_THAT(in_turn.path(), ElementsAre(Dims{0, 1}, Dims{0, 2}, Dims{0, 1}));
  EXPECT_EQ(in_turn.flops(), 2 * 64 * 2 * 64 + 2 * 64 * 64 * 8 + 8 * 5 + 64 * 8);
  EXPECT_EQ(in_turn.peak_bytes(), 4 * (64 * 64 + 64 * 8));

  const Lowering best({"ij,jk,kl,lm->il"}, shapes);
  EXPECT_THAT(best.path(), ElementsAre(Dims{1, 2}, Dims{1, 2}, Dims{0, 1}));
  EXPECT_EQ(best.flops(), 2 * 2 * 64 * 8 + 8 * 5 + 2 * 8 + 2 * 64 * 2 * 8);
  EXPECT_THAT(Lowering({"ii"}, {{3, 3}}).path(), ElementsAre(Dims{0}));
}

TEST(EinsumLowering, CopiesOnlyWhatStridesCannotExpress) {
  const Dims square{64, 64};
  const Dims cube{64, 64, 64};
  const Dims four{64, 64, 64, 64};
  const struct {
    const char* text;
    std::vector<Dims> shapes;
    const char* calls;
  } cases[] = {
      {"ij->ji", {square}, "copy"},
      {"iij->j", {cube}, "reduce"},
      {"i,j", {{64}, {64}}, "map"},
      {"i,i", {{64}, {64}}, "matmul"},
      {"ji,kj->ki", {square, square}, "matmul"},
      {"ijk,jkl", {cube, cube}, "matmul"},
      {"ikj,kl->ilj", {cube, square}, "matmul"},
      {"bqhd,bkhd->bhqk", {four, four}, "matmul"},
      {"ijk,kjl", {cube, cube}, "copy matmul"},
      {"ijs,jk->ik", {cube, square}, "reduce matmul"},
      {"pi,qj,ijkl,rk,sl->pqrs",
       {square, square, four, square, square},
       "matmul matmul matmul matmul"},
  };
  for (const auto& [text, shapes, calls] : cases) {
    for (const Device::Kind kind : {Device::Kind::cpu, Device::Kind::cuda}) {
      EXPECT_EQ(Lowering({text}, shapes, kind).calls(), calls) << text;
    }
  }
}

TEST(EinsumLowering, IntermediatesShareMemory) {
  const Lowering chain({"ab,bc,cd,de,ef,fg,gh", Strategy::left_to_right}, {7, Dims{16, 16}});
  EXPECT_EQ(chain.peak_bytes(), 2 * 16 * 16 * 4);
}

TEST(EinsumLowering, AMemoryLimitBuysADearerPath) {
  const std::vector<Dims> shapes{{2, 4}, {4, 10}, {10, 4}};
  const Lowering unlimited({"ij,jk,kl"}, shapes);
  EXPECT_EQ(unlimited.flops(), 2 * 2 * 4 * 10 + 2 * 2 * 10 * 4);
  EXPECT_EQ(unlimited.peak_bytes(), 4 * 2 * 10);
  for (const Strategy strategy : kSearching) {
    const Lowering limited({.equation = "ij,jk,kl", .strategy = strategy, .memory_limit = 79},
                           shapes);
    EXPECT_EQ(limited.flops(), 2 * 4 * 10 * 4 + 2 * 2 * 4 * 4);
    EXPECT_EQ(limited.peak_bytes(), 4 * 4 * 4);
  }
}

TEST(EinsumLowering, SlicesAnIntermediateThatDwarfsTheTensors) {
  constexpr double kTensorBytes = 4 * (3 * 100'000 * 256 + 256 * 256 * 256);
  for (const Device::Kind kind : {Device::Kind::cpu, Device::Kind::cuda}) {
    const Lowering cube({"ri,rj,rk->ijk"}, {3, Dims{100'000, 256}}, kind);
    EXPECT_LE(cube.peak_bytes(), kTensorBytes);
    EXPECT_EQ(cube.slice_shapes().size(), 4U);

    // Each has loops of its own, or one would be made again for each slice of the other.
    const Lowering two({"ri,rj,rk,si,sj,sk->"}, {6, Dims{1'000'000, 64}}, kind);
    EXPECT_LE(two.peak_bytes(), 4 * 6 * 1'000'000 * 64);

    EXPECT_THAT(Lowering({"ri,rj,rk->ijk"}, {3, Dims{1000, 32}}, kind).slice_shapes(), IsEmpty());
    EXPECT_THAT(Lowering({"ij,jk,kl"}, {3, Dims{8192, 8192}}, kind).slice_shapes(), IsEmpty());
  }
}

TEST(EinsumLowering, AnyMemoryLimitTakesFewSteps) {
  const std::vector<Dims> shapes{{10'007, 251}, {10'007, 241}, {10'007, 239}};
  for (Index limit = 32; limit < Index{1} << 33; limit *= 7) {
    const Lowering lowering({.equation = "ri,rj,rk->ijk", .memory_limit = limit}, shapes);
    EXPECT_LE(lowering.peak_bytes(), limit);
    EXPECT_LE(lowering.program.steps.size(), 100U) << limit;
  }
  test::expect_refusal([&] { Lowering({.equation = "ri,rj,rk->ijk", .memory_limit = 3}, shapes); },
                       {"memory_limit of 3", "needs"});
}

TEST(EinsumLowering, RefusesALimitThatWouldTakeYears) {
  // Each slice repeats the steps around the ring. Unsliced, they take seconds.
  const std::string ring = "ab,bc,cd,de,ef,fg,gh,ha";
  const std::vector<Dims> shapes{8, Dims{2048, 2048}};
  EXPECT_LE(Lowering({.equation = ring, .memory_limit = 1 << 20}, shapes).peak_bytes(), 1 << 20);
  test::expect_refusal([&] { Lowering({.equation = ring, .memory_limit = 64}, shapes); },
                       {"memory_limit of 64", "reasonable time"});
}

TEST(EinsumLowering, SlicesLargeNetworks) {
  Random random(4);
  for (const int operands : {12, 40}) {
    const Instance instance = Instance::draw(operands, 28, 3, random);
    const std::string equation = joined(instance.terms, ",") + "->" + instance.output;
    ASSERT_GT(Lowering({equation}, instance.shapes()).peak_bytes(), 4000);
    EXPECT_LE(
        Lowering({.equation = equation, .memory_limit = 2000}, instance.shapes()).peak_bytes(),
        2000);
  }
}

TEST(EinsumLowering, AMemoryLimitForgoesCopiesThatOnlySaveTime) {
  const std::vector<Dims> shapes{{64, 64, 64}, {64, 64, 64}};
  EXPECT_GT(Lowering({"ijb,jkb->ikb"}, shapes).peak_bytes(), 0);
  EXPECT_EQ(Lowering({.equation = "ijb,jkb->ikb", .memory_limit = 1}, shapes).calls(), "matmul");
}

TEST(EinsumLowering, HasRoomForAllLabelsAndAnEllipsis) {
  std::vector<std::string> terms{"...", "...y", "...z"};
  std::vector<Dims> shapes{std::vector<Index>(10, 2), {2}, {2}};
  for (std::size_t at = 0; at < 60; ++at) {
    terms.emplace_back(kAllLabels.substr(at, 2));
    shapes.push_back({2, 2});
  }
  const Lowering lowering({joined(terms, ",")}, shapes);
  EXPECT_EQ(lowering.path().size(), 62U);
}

}  // namespace
}  // namespace accy::einsum
