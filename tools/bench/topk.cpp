#include <fmt/core.h>

#include "tools/bench/data.hpp"
#include "tools/bench/peers/highway.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

struct Selection {
  Index rows;
  Index length;
  Index k;
  bool rising = false;
};

// The peers have the lighter task: they find no indices, and may reorder their input. Everybody's
// input is written afresh before a run, so that the caches favour nobody.
Contest topk_contest(const Setting& setting, const Selection& s, const Target& target) {
  Random random;
  std::normal_distribution<float> normal;
  const Array<float> input(s.rows * s.length, [&] { return normal(random); });
  if (s.rising) vqsort(input.data(), input.size());
  const Array<float> ours(s.rows * s.length);
  const Array<float> theirs(s.rows * s.length);
  const Array<float> values(s.rows * s.k);
  const Array<Index> indices(s.rows * s.k);

  const auto restoring = [&](const Array<float>& array) {
    return [=] { std::ranges::copy(input, array.begin()); };
  };
  const auto run_accy = [=, &setting] {
    setting.runtime.run(TopK{.k = s.k},
                        {ours.shaped({s.rows, s.length}), values.shaped({s.rows, s.k}),
                         indices.shaped({s.rows, s.k})});
  };
  const auto agrees = [=] {
    for (Index i = 0; i < s.rows * s.k; ++i) {
      const Index row = i / s.k * s.length;
      if (values[i] != theirs[row + i % s.k] || values[i] != input[row + indices[i]]) return false;
    }
    return true;
  };
  const auto peer = [&](const char* name, void (*select)(float* row, Index length, Index k)) {
    const auto run = [=] {
      in_parallel(s.rows, [&](Index first, Index last) {
        for (Index row = first; row < last; ++row) select(&theirs[row * s.length], s.length, s.k);
      });
    };
    return Contender{name, run, restoring(theirs), agrees};
  };

  std::vector<Contender> peers{peer("std::partial_sort", [](float* row, Index length, Index k) {
    std::partial_sort(row, row + k, row + length, std::greater{});
  })};
  if (has_vqselect()) {
    peers.push_back(peer("vqselect", [](float* row, Index length, Index k) {
      vqselect(row, length, k, true);
      vqsort(row, k, true);
    }));
  }
  return {{"accy", run_accy, restoring(ours)},          std::move(peers), 1,
          1e3 * static_cast<double>(s.rows * s.length), "M keys/s",       target};
}

}  // namespace

void add_topk_problems(Problems& problems) {
  const auto add = [&](const std::string& group, const Selection& s, const Target& target) {
    problems.push_back(
        {group,
         fmt::format("f32 top {} of {}x{}{}", s.k, s.rows, s.length, s.rising ? " rising" : ""),
         [=](const Setting& setting) { return topk_contest(setting, s, target); },
         group.starts_with("random")});
  };
  for (Selection s : {Selection{64, 50257, 50}, Selection{1, 1 << 24, 10}}) {
    add("top-k", s, {.problems = "top-k", .against = "std::partial_sort and vqselect", .mean = 3});
    s.rising = true;
    add("top-k", s, {});
  }
  Random random(problem_seed());
  for (int i = 0; i < 12; ++i) {
    const Index length = log_uniform(random, 16, 1 << 21);
    add("random top-k",
        {std::max<Index>((1 << 20) / length, 1), length,
         log_uniform(random, 1, std::min<Index>(length / 4, 4096))},
        {});
  }
}

}  // namespace accy::bench
