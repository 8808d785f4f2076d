// Top-k, beside std::partial_sort and Highway's vqselect.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/highway.hpp"

namespace accy::bench {
namespace {

// The peers have the lighter task: they find no indices, and may reorder their input. Everybody's
// input is written afresh before a run, so that the caches favour nobody.
void topk_contest(CpuContest& c, Index rows, Index length, Index k, bool rising) {
  std::normal_distribution<float> normal;
  const auto input = c.filled<float>({rows, length}, [&] { return normal(c.random); });
  if (rising) vqsort(input.data(), input.size());
  const auto ours = c.zeros<float>({rows, length});
  const auto values = c.zeros<float>({rows, k});
  const auto indices = c.zeros<Index>({rows, k});
  c.accy.time = resetting(c.running(TopK{.k = k}, {ours, values, indices}),
                          [=] { std::ranges::copy(input, ours.begin()); });
  c.work = 1e3 * double(input.size());
  c.rate = "M keys/s";

  const auto add = [&](const char* name, const std::string& version, auto select) {
    const auto theirs = c.zeros<float>({rows, length});
    const auto run = [=] { in_parallel(rows, [&](Index row) { select(&theirs[row * length]); }); };
    const auto agrees = [=] {
      for (Index i = 0; i < rows * k; ++i) {
        const Index row = i / k * length;
        if (values[i] != theirs[row + i % k] || values[i] != input[row + indices[i]]) return false;
      }
      return true;
    };
    c.peers.push_back({name, version,
                       resetting(timed(run), [=] { std::ranges::copy(input, theirs.begin()); }),
                       agrees});
  };
  add("std::partial_sort", "",
      [=](float* row) { std::partial_sort(row, row + k, row + length, std::greater{}); });
  add("vqselect", highway().version, [=, select = vqselect()](float* row) {
    select(row, length, k);
    vqsort<float, true>(row, k);
  });
  if (vqselect() == nullptr) c.peers.back().time = nullptr;
}

Problem topk_problem(Index rows, Index length, Index k, bool rising = false) {
  return cpu_problem(rising ? "rising keys" : "random keys",
                     fmt::format("f32 top {} of {}x{}{}", k, rows, length, rising ? " rising" : ""),
                     topk_contest, rows, length, k, rising);
}

void list_topk(Problems& problems) {
  for (const bool rising : {false, true}) {
    problems.push_back(topk_problem(64, 50257, 50, rising));
    problems.push_back(topk_problem(1, 1 << 24, 10, rising));
  }
}

Problem draw_topk(Generator& random, int /*number*/) {
  const int length = log_uniform(random, 16, 1 << 21);
  return topk_problem(std::max((1 << 20) / length, 1), length,
                      log_uniform(random, 1, std::min(length / 4, 4096)));
}

const Registration kTopK({"top-k", "beside std::partial_sort and vqselect", list_topk, draw_topk});

}  // namespace
}  // namespace accy::bench
