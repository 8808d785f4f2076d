// Sort and stable argsort, beside vqsort, NumPy and TBB.
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/version.h>

#include <array>
#include <bit>

#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/highway.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

constexpr std::array kDistributions{"uniform", "normal", "16 distinct", "sorted", "reversed"};

struct Keys {
  Index rows;
  Index length;
  std::string_view distribution;

  // Small problems go through many inputs, or the branch predictor would learn the one by heart.
  int calls() const { return static_cast<int>(std::max<Index>(1, 100'000 / (rows * length))); }
  Dims shape() const { return {calls(), rows, length}; }
  bool in_order() const { return distribution == "sorted" || distribution == "reversed"; }

  // Calls body(offset) for each row of each call. Peers sort a row on one thread, and share out
  // rows.
  template <class Body>
  void for_each_row(const Body& body) const {
    for (Index call = 0, count = calls(); call < count; ++call) {
      in_parallel(rows, [&](Index row) { body((call * rows + row) * length); });
    }
  }
};

template <class T>
Array<T> random_keys(CpuContest& c, const Keys& keys) {
  constexpr bool kFloat = std::is_floating_point_v<T>;
  const auto uniform = [&] { return kFloat ? T(c.next_real()) : T(c.random()); };
  if (keys.distribution == "normal") {
    constexpr double kMiddle = static_cast<double>(std::numeric_limits<T>::max()) / 2;
    std::normal_distribution<double> normal(kFloat ? 0 : kMiddle, kFloat ? 1 : kMiddle / 16);
    return c.filled<T>(keys.shape(), [&] { return T(normal(c.random)); });
  }
  if (keys.distribution == "16 distinct") {
    const Array<T> values = c.filled<T>({16}, uniform);
    return c.filled<T>(keys.shape(), [&] { return values[c.random() % 16]; });
  }
  Array<T> all = c.filled<T>(keys.shape(), uniform);
  const auto sort = keys.distribution == "sorted" ? vqsort<T> : vqsort<T, true>;
  if (keys.in_order()) keys.for_each_row([&](Index at) { sort(&all[at], keys.length); });
  return all;
}

// A run makes one call for each of the inputs. NumPy gets them all at once, so that Python's own
// time does not count.
template <class Op, class In, class Out>
Timer each_input(CpuContest& c, const Keys& keys, const Array<In>& in, const Array<Out>& out) {
  c.calls = keys.calls();
  c.work = 1e3 * double(keys.rows * keys.length);
  c.rate = "M keys/s";
  std::vector<std::array<Tensor, 2>> calls;
  for (std::size_t at = 0; at < in.size(); at += keys.rows * keys.length) {
    const Dims shape{keys.rows, keys.length};
    calls.push_back({view(&in[at], shape), view(&out[at], shape)});
  }
  return timed([&c, calls] {
    for (const auto& tensors : calls) c.runtime.run(Op{}, tensors);
  });
}

// Everybody sorts in place.
template <class T>
void sort_contest(CpuContest& c, const Keys& keys) {
  const Array<T> input = random_keys<T>(c, keys);
  const Array<T> ours = c.zeros<T>(keys.shape());
  const Array<T> theirs = c.zeros<T>(keys.shape());
  c.accy.time = resetting(each_input<Sort>(c, keys, ours, ours),
                          [=] { std::ranges::copy(input, ours.begin()); });
  const auto by_rows = [&](void (*sort)(T*, std::size_t)) {
    return resetting(
        timed([=] { keys.for_each_row([&](Index at) { sort(&theirs[at], keys.length); }); }),
        [=] { std::ranges::copy(input, theirs.begin()); });
  };
  c.peers.push_back(highway().contender(by_rows(vqsort<T>), same(ours, theirs)));
  if (keys.rows > 1) return;
  c.peers.push_back(in_python({.name = "NumPy",
                               .arrays = {{"keys", input}},
                               .set_up = "x = keys.copy()",
                               .reset = "x[...] = keys",
                               .run = "x.sort()"},
                              1));
  if (c.threads == 1) return;
  // It is quick only on keys that are in order already.
  c.peers.push_back(
      {.name = "TBB",
       .version = TBB_runtime_version(),
       .time = by_rows([](T* row, std::size_t size) { tbb::parallel_sort(row, row + size); }),
       .slow = keys.distribution != "sorted"});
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
void argsort_contest(CpuContest& c, const Keys& keys) {
  using Pair = decltype(packed(T{}, 0));
  const Array<T> input = random_keys<T>(c, keys);
  const Array<Index> ours = c.zeros<Index>(keys.shape());
  const Array<Index> theirs = c.zeros<Index>(keys.shape());
  const Index per_call = keys.rows * keys.length;
  auto* pairs = static_cast<Pair*>(c.zeros<std::uint8_t>({per_call, sizeof(Pair)}).tensor.data());
  c.accy.time = each_input<Argsort>(c, keys, input, ours);
  const auto one_row = [=](Index at) {
    Pair* row = pairs + at % per_call;
    for (Index i = 0; i < keys.length; ++i) row[i] = packed(input[at + i], i);
    vqsort(row, keys.length);
    for (Index i = 0; i < keys.length; ++i) theirs[at + i] = position_in(row[i]);
  };
  c.peers.push_back(
      highway().contender(timed([=] { keys.for_each_row(one_row); }), same(ours, theirs)));
  // NumPy is quick on keys in order. On others it is far behind, and takes seconds for a long row.
  if (keys.rows > 1 || (!keys.in_order() && (c.threads > 1 || keys.length > 1'000'000))) return;
  c.peers.push_back(
      in_python({.name = "NumPy", .arrays = {{"x", input}}, .run = "x.argsort(kind='stable')"}, 1));
  c.peers.back().slow = !keys.in_order();
}

struct KeyType {
  const char* name;
  void (*sort)(CpuContest&, const Keys&);
  void (*argsort)(CpuContest&, const Keys&);
};

constexpr KeyType kKeyTypes[] = {
    {"u32", sort_contest<std::uint32_t>, argsort_contest<std::uint32_t>},
    {"f32", sort_contest<float>, argsort_contest<float>},
    {"u64", sort_contest<std::uint64_t>, argsort_contest<std::uint64_t>}};

// `size` is how its name spells the shape, if not as rows x length.
template <auto kSetUp>
Problem sort_problem(const KeyType& type, const Keys& keys, std::string size = "") {
  if (size.empty()) size = fmt::format("{}x{}", keys.rows, keys.length);
  const char* kind = keys.rows > 1                        ? "short rows"
                     : keys.in_order()                    ? "sorted or reversed keys"
                     : keys.distribution == "16 distinct" ? "16 distinct keys"
                                                          : "random keys";
  return cpu_problem(kind, fmt::format("{} {} {}", type.name, size, keys.distribution),
                     type.*kSetUp, keys);
}

template <auto kSetUp>
void list_sorts(Problems& problems) {
  for (const KeyType& type : kKeyTypes) {
    for (const int digits : {3, 5, 7}) {
      for (const char* distribution : kDistributions) {
        const Keys keys{1, std::llround(std::pow(10, digits)), distribution};
        problems.push_back(sort_problem<kSetUp>(type, keys, fmt::format("1e{}", digits)));
      }
    }
  }
  problems.push_back(sort_problem<kSetUp>(kKeyTypes[1], {65536, 32, "uniform"}));
  problems.push_back(sort_problem<kSetUp>(kKeyTypes[1], {1024, 1024, "uniform"}));
}

template <auto kSetUp>
Problem draw_sort(Generator& random, int number) {
  const bool batch = number % 2 == 1;
  const Index length = batch ? log_uniform(random, 4, 4096) : log_uniform(random, 200, 3'000'000);
  return sort_problem<kSetUp>(kKeyTypes[number % 3],
                              {batch ? log_uniform(random, 1 << 14, 1 << 20) / length : 1, length,
                               kDistributions[batch ? 0 : random() % kDistributions.size()]});
}

const Registration kSort({"sort", "beside vqsort, NumPy and TBB", list_sorts<&KeyType::sort>,
                          draw_sort<&KeyType::sort>});
const Registration kArgsort({"argsort", "beside vqsort of packed pairs, and NumPy",
                             list_sorts<&KeyType::argsort>, draw_sort<&KeyType::argsort>});

}  // namespace
}  // namespace accy::bench
