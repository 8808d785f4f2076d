#include <fmt/core.h>
#include <oneapi/tbb/parallel_sort.h>

#include <array>
#include <bit>
#include <type_traits>

#include "tools/bench/data.hpp"
#include "tools/bench/peers/highway.hpp"
#include "tools/bench/peers/python.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

struct Keys {
  Index rows;
  Index length;
  std::string_view distribution;

  // Small problems go through many inputs, or the branch predictor would learn the one by heart.
  int calls() const { return static_cast<int>(std::max<Index>(1, 100'000 / (rows * length))); }
  Index per_call() const { return rows * length; }
  Index total() const { return calls() * per_call(); }
};

template <class T>
Array<T> random_keys(const Keys& keys) {
  Random random;
  std::normal_distribution<double> normal;
  const auto uniform = [&] {
    if constexpr (std::is_floating_point_v<T>) {
      return std::uniform_real_distribution<T>(-1, 1)(random);
    } else {
      return static_cast<T>(random());
    }
  };
  const auto bell = [&] {
    constexpr double kMiddle = static_cast<double>(std::numeric_limits<T>::max()) / 2;
    const double x = normal(random);
    return static_cast<T>(std::is_floating_point_v<T> ? x : kMiddle + kMiddle * x / 16);
  };
  if (keys.distribution == "normal") return {keys.total(), bell};
  if (keys.distribution == "16 distinct") {
    const Array<T> values(16, uniform);
    return {keys.total(), [&] { return values[random() % 16]; }};
  }
  Array<T> all(keys.total(), uniform);
  if (keys.distribution == "uniform") return all;
  for (T* row = all.data(); row != all.data() + all.size(); row += keys.length) {
    vqsort(row, keys.length, keys.distribution == "reversed");
  }
  return all;
}

// Calls body(offset) for each row of each call. Peers sort one row on one thread, and share out
// rows.
template <class Body>
void for_each_row(const Keys& keys, const Body& body) {
  for (int call = 0; call < keys.calls(); ++call) {
    in_parallel(keys.rows, [&](Index first, Index last) {
      for (Index row = first; row < last; ++row) body(call * keys.per_call() + row * keys.length);
    });
  }
}

template <class T>
Tensor tensor_of_call(const Array<T>& array, const Keys& keys, int call) {
  return view(&array[call * keys.per_call()], {keys.rows, keys.length});
}

// NumPy gets the rows of all calls at once, so that Python's own time does not count.
template <class T>
NamedArray all_rows(const char* name, const Array<T>& array, const Keys& keys) {
  return {name, array.shaped({keys.calls() * keys.rows, keys.length})};
}

Contest with_key_rate(const Keys& keys, Contender accy, std::vector<Contender> peers,
                      Target target) {
  return {std::move(accy),       std::move(peers), keys.calls(),
          1e3 * keys.per_call(), "M keys/s",       std::move(target)};
}

Target sort_target(const Keys& keys, int threads) {
  if (keys.rows > 1) return {.problems = "short rows", .against = "vqsort per row", .mean = 1.3};
  if (threads == 1) return {"sort", "vqsort and NumPy", 1.0, 0.7};
  if (keys.length < 10'000'000) return {};
  return {.problems = "sort of 1e7 keys", .against = "vqsort, NumPy and TBB", .mean = 1.6};
}

// Everybody sorts in place.
template <class T>
Contest sort_contest(const Setting& setting, const Keys& keys) {
  const Array<T> input = random_keys<T>(keys);
  const Array<T> ours(keys.total());
  const Array<T> theirs(keys.total());
  const auto restoring = [&](const Array<T>& array) {
    return [=] { std::ranges::copy(input, array.begin()); };
  };
  const auto by_rows = [&](void (*sort)(T*, Index)) {
    return [=] { for_each_row(keys, [&](Index at) { sort(&theirs[at], keys.length); }); };
  };
  const auto run_accy = [=, &setting] {
    for (int call = 0; call < keys.calls(); ++call) {
      const Tensor tensor = tensor_of_call(ours, keys, call);
      setting.runtime.run(Sort{}, {tensor, tensor});
    }
  };
  std::vector<Contender> peers{{"vqsort", by_rows([](T* row, Index size) { vqsort(row, size); }),
                                restoring(theirs),
                                [=] { return std::ranges::equal(ours, theirs); }}};
  if (keys.rows == 1) {
    peers.push_back(
        {"NumPy", python_function({"x.sort()", {all_rows("x", theirs, keys)}}), restoring(theirs)});
  }
  if (keys.rows == 1 && setting.threads > 1) {
    // It is quick only on keys that are in order already.
    peers.push_back(
        {.name = "tbb::parallel_sort",
         .run = by_rows([](T* row, Index size) { tbb::parallel_sort(row, row + size); }),
         .reset = restoring(theirs),
         .slow = keys.distribution != "sorted"});
  }
  return with_key_rate(keys, {"accy", run_accy, restoring(ours)}, std::move(peers),
                       sort_target(keys, setting.threads));
}

// A key above its position, in one integer that sorts as the pair does. No key here is NaN or -0.
std::uint64_t packed(std::uint32_t key, Index position) {
  return std::uint64_t{key} << 32 | position;
}
std::uint64_t packed(float key, Index position) {
  const auto bits = std::bit_cast<std::uint32_t>(key);
  return packed(bits ^ (bits >> 31 != 0 ? ~0U : 1U << 31), position);
}
Wide128 packed(std::uint64_t key, Index position) {
  return {.low = static_cast<std::uint64_t>(position), .high = key};
}
Index position_in(std::uint64_t pair) { return static_cast<std::uint32_t>(pair); }
Index position_in(Wide128 pair) { return static_cast<Index>(pair.low); }

// Packing is the fastest way to a stable argsort with a library that sorts only keys.
template <class T>
Contest argsort_contest(const Setting& setting, const Keys& keys) {
  const Array<T> input = random_keys<T>(keys);
  const Array<Index> ours(keys.total());
  const Array<Index> theirs(keys.total());
  const Array<decltype(packed(T{}, 0))> pairs(keys.per_call());
  const auto run_accy = [=, &setting] {
    for (int call = 0; call < keys.calls(); ++call) {
      setting.runtime.run(Argsort{},
                          {tensor_of_call(input, keys, call), tensor_of_call(ours, keys, call)});
    }
  };
  const auto run_packed = [=] {
    for_each_row(keys, [&](Index at) {
      auto* row = &pairs[at % keys.per_call()];
      for (Index i = 0; i < keys.length; ++i) row[i] = packed(input[at + i], i);
      vqsort(row, keys.length);
      for (Index i = 0; i < keys.length; ++i) theirs[at + i] = position_in(row[i]);
    });
  };
  const auto agrees = [=] { return std::ranges::equal(ours, theirs); };
  std::vector<Contender> peers{
      {.name = "vqsort of packed pairs", .run = run_packed, .agrees = agrees}};
  if (keys.rows > 1) {
    return with_key_rate(keys, {"accy", run_accy}, std::move(peers),
                         sort_target(keys, setting.threads));
  }
  // NumPy has one thread, and takes seconds for the longest rows.
  if (setting.threads == 1) {
    peers.push_back(
        {.name = "NumPy",
         .run = python_function({"x.argsort(kind='stable')", {all_rows("x", input, keys)}}),
         .target = Target{.problems = "stable argsort", .against = "NumPy", .mean = 6},
         .slow = true});
  }
  return with_key_rate(
      keys, {"accy", run_accy}, std::move(peers),
      {.problems = "stable argsort", .against = "vqsort of packed pairs", .mean = 0.9});
}

using SetUp = Contest (*)(const Setting&, const Keys&);

constexpr std::array kDistributions{"uniform", "normal", "sorted", "reversed", "16 distinct"};

Problem sort_problem(std::string group, std::string name, SetUp set_up, const Keys& keys) {
  const bool drawn = group.starts_with("random");
  return {std::move(group), std::move(name),
          [=](const Setting& setting) { return set_up(setting, keys); }, drawn};
}

void add_rows_of(Problems& problems, const std::string& op, const char* type, SetUp set_up,
                 Random& random) {
  for (const auto& [size, length] :
       {std::pair{"1e3", 1'000}, {"1e5", 100'000}, {"1e7", 10'000'000}}) {
    for (const char* distribution : kDistributions) {
      problems.push_back(sort_problem(op, fmt::format("{} {} {}", type, size, distribution), set_up,
                                      {1, length, distribution}));
    }
  }
  for (int i = 0; i < 8; ++i) {
    const bool batch = i % 2 == 1;
    const Index length = batch ? log_uniform(random, 4, 4096) : log_uniform(random, 200, 3'000'000);
    const Keys keys{batch ? log_uniform(random, 1 << 14, 1 << 20) / length : 1, length,
                    kDistributions[batch ? 0 : random() % kDistributions.size()]};
    problems.push_back(sort_problem(
        "random " + op, fmt::format("{} {}x{} {}", type, keys.rows, length, keys.distribution),
        set_up, keys));
  }
}

}  // namespace

void add_sort_problems(Problems& problems) {
  Random random(problem_seed());
  add_rows_of(problems, "sort", "u32", sort_contest<std::uint32_t>, random);
  add_rows_of(problems, "sort", "f32", sort_contest<float>, random);
  add_rows_of(problems, "sort", "u64", sort_contest<std::uint64_t>, random);
  add_rows_of(problems, "argsort", "u32", argsort_contest<std::uint32_t>, random);
  add_rows_of(problems, "argsort", "f32", argsort_contest<float>, random);
  add_rows_of(problems, "argsort", "u64", argsort_contest<std::uint64_t>, random);
  for (const Keys& keys : {Keys{65536, 32, "uniform"}, Keys{1024, 1024, "uniform"}}) {
    const std::string shape = fmt::format("f32 {}x{}", keys.rows, keys.length);
    problems.push_back(sort_problem("short rows", "sort " + shape, sort_contest<float>, keys));
    problems.push_back(
        sort_problem("short rows", "argsort " + shape, argsort_contest<float>, keys));
  }
}

}  // namespace accy::bench
