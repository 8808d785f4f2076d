#include <fmt/core.h>
#include <hwy/contrib/sort/vqsort.h>
#include <hwy/targets.h>

#include <bit>
#include <type_traits>

#include "tools/bench/data.hpp"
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
    constexpr double kMiddle = std::numeric_limits<T>::max() / 2.0;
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
  const hwy::Sorter sorter;
  for (T* row = all.data(); row != all.data() + all.size(); row += keys.length) {
    sorter(row, keys.length, hwy::SortAscending());
    if (keys.distribution == "reversed") std::reverse(row, row + keys.length);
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
void vqsort(T* row, Index length) {
  thread_local const hwy::Sorter sorter;
  sorter(row, length, hwy::SortAscending());
}

template <class T>
Tensor tensor_of_call(const Array<T>& array, const Keys& keys, int call) {
  return view(&array[call * keys.per_call()], {keys.rows, keys.length});
}

Contest with_key_rate(const Keys& keys, Contender accy, std::vector<Contender> peers) {
  return {std::move(accy), std::move(peers), keys.calls(), 1e3 * keys.per_call(), "M keys/s"};
}

// Everybody sorts in place.
template <class T>
Contest sort_contest(const Setting& setting, const Keys& keys) {
  const Array<T> input = random_keys<T>(keys);
  const Array<T> ours(keys.total());
  const auto restoring = [&](const Array<T>& array) {
    return [=] { std::ranges::copy(input, array.begin()); };
  };
  const auto peer = [&](const char* name, void (*sort)(T*, Index)) {
    const Array<T> theirs(keys.total());
    return Contender{name,
                     [=] { for_each_row(keys, [&](Index at) { sort(&theirs[at], keys.length); }); },
                     restoring(theirs), [=] { return std::ranges::equal(ours, theirs); }};
  };
  const auto run_accy = [=, &setting] {
    for (int call = 0; call < keys.calls(); ++call) {
      const Tensor tensor = tensor_of_call(ours, keys, call);
      setting.runtime.run(Sort{}, {tensor, tensor});
    }
  };
  return with_key_rate(keys, {"accy", run_accy, restoring(ours)},
                       {peer("std::sort", [](T* row, Index size) { std::sort(row, row + size); }),
                        peer("vqsort", vqsort<T>)});
}

// A key above its position, in one integer that sorts as the pair does. No key here is NaN or -0.
std::uint64_t packed(std::uint32_t key, Index position) {
  return std::uint64_t{key} << 32 | position;
}
std::uint64_t packed(float key, Index position) {
  const auto bits = std::bit_cast<std::uint32_t>(key);
  return packed(bits ^ (bits >> 31 != 0 ? ~0U : 1U << 31), position);
}
hwy::uint128_t packed(std::uint64_t key, Index position) {
  return {.lo = static_cast<std::uint64_t>(position), .hi = key};
}
Index position_in(std::uint64_t pair) { return static_cast<std::uint32_t>(pair); }
Index position_in(hwy::uint128_t pair) { return static_cast<Index>(pair.lo); }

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
  return with_key_rate(keys, {"accy", run_accy},
                       {{.name = "vqsort of packed pairs", .run = run_packed, .agrees = [=] {
                           return std::ranges::equal(ours, theirs);
                         }}});
}

using SetUp = Contest (*)(const Setting&, const Keys&);

Problem sort_problem(std::string group, std::string name, SetUp set_up, const Keys& keys) {
  return {std::move(group), std::move(name),
          [=](const Setting& setting) { return set_up(setting, keys); }};
}

void add_long_rows(Problems& problems, const char* op, const char* type, SetUp set_up) {
  for (const auto& [size, length] :
       {std::pair{"1e3", 1'000}, {"1e5", 100'000}, {"1e7", 10'000'000}}) {
    for (const char* distribution : {"uniform", "normal", "sorted", "reversed", "16 distinct"}) {
      Problem& added =
          problems.emplace_back(sort_problem(op, fmt::format("{} {} {}", type, size, distribution),
                                             set_up, {1, length, distribution}));
      if (added.group == "sort" && added.name == "f32 1e7 uniform") added.target = 4;
    }
  }
}

}  // namespace

void add_sort_problems(Problems& problems) {
  add_long_rows(problems, "sort", "u32", sort_contest<std::uint32_t>);
  add_long_rows(problems, "sort", "f32", sort_contest<float>);
  add_long_rows(problems, "sort", "u64", sort_contest<std::uint64_t>);
  add_long_rows(problems, "argsort", "u32", argsort_contest<std::uint32_t>);
  add_long_rows(problems, "argsort", "f32", argsort_contest<float>);
  add_long_rows(problems, "argsort", "u64", argsort_contest<std::uint64_t>);
  for (const Keys& keys : {Keys{65536, 32, "uniform"}, Keys{1024, 1024, "uniform"}}) {
    const std::string shape = fmt::format("f32 {}x{}", keys.rows, keys.length);
    problems.push_back(sort_problem("short rows", "sort " + shape, sort_contest<float>, keys));
    problems.push_back(
        sort_problem("short rows", "argsort " + shape, argsort_contest<float>, keys));
  }
}

std::string sort_peers() {
  const auto best_target = hwy::SupportedTargets() & -hwy::SupportedTargets();
  return fmt::format("Highway {} ({})", ACCY_BENCH_HIGHWAY_VERSION, hwy::TargetName(best_target));
}

}  // namespace accy::bench
