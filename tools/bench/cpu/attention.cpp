// Attention: causal, beside PyTorch's fused kernel; for one query, beside reading its keys and
// values.
#include <numeric>

#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

void causal_contest(CpuContest& c, Index heads, Index length, Index features) {
  const Dims shape{1, heads, length, features};
  const auto q = c.uniform<float>(shape);
  const auto k = c.uniform<float>(shape);
  const auto v = c.uniform<float>(shape);
  const auto out = c.zeros<float>(shape);
  c.accy.time = c.running(Attention{.causal = true}, {q, k, v, out});
  c.work = 2 * double(q.size()) * double(length + 1);
  c.rate = "GFLOP/s";
  c.peers.push_back(in_python(
      {.name = "PyTorch",
       .modules = "torch",
       .arrays = {{"q", q}, {"k", k}, {"v", v}},
       .set_up = "torch.set_num_threads(threads); q, k, v = map(torch.from_numpy, (q, k, v))",
       .run = "torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)",
       .ours = out,
       .tolerance = 1e-5},
      c.threads));
}

// One row of attention, by its definition.
std::vector<double> attend(std::span<const float> q, const f16* k, const f16* v, Index keys) {
  std::vector<double> sums(q.size());
  double total = 0;
  for (Index key = 0; key < keys; ++key, k += q.size()) {
    const double dot = std::inner_product(q.begin(), q.end(), k, 0.0, std::plus(),
                                          [](float a, f16 b) { return double(a) * float(b); });
    const double weight = std::exp(dot / std::sqrt(q.size()));
    total += weight;
    for (double& sum : sums) sum += weight * float(*v++);
  }
  for (double& sum : sums) sum /= total;
  return sums;
}

// Each run takes the next of many caches, as a model's layers do, so that they come from memory.
void one_query_contest(CpuContest& c, Index heads, Index key_heads, Index keys, Index features) {
  const Dims shape{key_heads, keys, features};
  const Index size = key_heads * keys * features;
  const Index caches = (96 << 20) / (4 * size) + 1;
  const auto first = c.uniform<f16>({2 * size});
  const auto all = c.zeros<f16>({caches * 2 * size});
  for (Index i = 0; i < caches; ++i) std::ranges::copy(first, &all[i * 2 * size]);
  const auto turn = std::make_shared<Index>(0);
  const auto next_cache = [=] { return &all[++*turn % caches * 2 * size]; };

  const auto q = c.uniform<float>({heads, 1, features});
  const auto out = c.zeros<float>({heads, 1, features});
  c.accy.time = timed([=, &c] {
    const f16* const k = next_cache();
    c.runtime.run(Attention{}, {q, view(k, shape), view(k + size, shape), out});
  });
  c.work = 4 * double(size);
  c.rate = "GB/s";
  c.is_right = [=] {
    for (Index head = 0; head < heads; ++head) {
      const f16* const k = &first[head / (heads / key_heads) * keys * features];
      const auto near = [](double a, float b) { return std::abs(a - b) < 1e-6; };
      if (!std::ranges::equal(attend(q.subspan(head * features, features), k, k + size, keys),
                              out.subspan(head * features, features), near)) {
        return false;
      }
    }
    return true;
  };

  // Each thread reads four streams side by side, which is far quicker than one.
  const auto read = [=] {
    using Words [[gnu::vector_size(32)]] = std::uint64_t;
    const auto* const cache = reinterpret_cast<const Words*>(next_cache());
    const Index part = size / Index(sizeof(Words));
    in_parts(part, [=](Index from, Index to) {
      Words bits{};
      for (Index i = from; i < to; ++i) {
        bits ^= cache[i] ^ cache[part + i] ^ cache[2 * part + i] ^ cache[3 * part + i];
      }
      asm volatile("" ::"m"(bits));
    });
  };
  c.peers.push_back({"reading k and v", "", timed(read)});
}

Problem causal_problem(Index heads, Index length, Index features) {
  return cpu_problem("causal", fmt::format("f32 {0}x{1}x{1}x{2}", heads, length, features),
                     causal_contest, heads, length, features);
}

Problem one_query_problem(Index heads, Index key_heads, Index keys, Index features) {
  return cpu_problem("one query",
                     fmt::format("{}x1x{}x{} on {} heads of f16", heads, keys, features, key_heads),
                     one_query_contest, heads, key_heads, keys, features);
}

void list_attention(Problems& problems) {
  problems.push_back(causal_problem(12, 512, 64));
  problems.push_back(causal_problem(8, 2048, 128));
  problems.push_back(one_query_problem(32, 8, 4096, 128));
}

Problem draw_attention(Generator& random, int number) {
  const Index heads = log_uniform(random, 1, 12);
  const Index features = 16 * log_uniform(random, 2, 12);
  if (number % 2 == 0) return causal_problem(heads, log_uniform(random, 32, 1024), features);
  const Index members = log_uniform(random, 1, 8);
  return one_query_problem(heads * members, heads, log_uniform(random, 256, 8192), features);
}

const Registration kAttention({"attention", "beside PyTorch, and reading the keys and values",
                               list_attention, draw_attention});

}  // namespace
}  // namespace accy::bench
