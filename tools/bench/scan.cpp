#include <fmt/core.h>

#include <numeric>

#include "tools/bench/copies.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

struct Grid {
  Index rows;
  Index columns;
  int axis = 1;
};

template <class T>
void scan_along_rows(const Grid& grid, const T* x, T* out) {
  in_parallel(grid.rows, [&](Index first, Index last) {
    for (Index at = first * grid.columns; at < last * grid.columns; at += grid.columns) {
      std::inclusive_scan(x + at, x + at + grid.columns, out + at);
    }
  });
}

template <class T>
void scan_down_columns(const Grid& grid, const T* x, T* out) {
  in_parallel(grid.columns, [&](Index first, Index last) {
    std::copy(x + first, x + last, out + first);
    for (Index at = grid.columns; at < grid.rows * grid.columns; at += grid.columns) {
      std::transform(x + at + first, x + at + last, out + at - grid.columns + first,
                     out + at + first, std::plus());
    }
  });
}

Target scan_target(const Grid& grid) {
  constexpr Index kMostCachedElements = 1 << 21;
  if (grid.axis == 0) return {.problems = "scan along axis 0", .against = "a copy", .mean = 0.8};
  if (grid.rows * grid.columns > kMostCachedElements) {
    return {.problems = "scan beyond the cache", .against = "a copy", .mean = 0.85};
  }
  return {.problems = "scan within the cache", .against = "a copy", .mean = 0.55};
}

template <class T>
Contest scan_contest(const Setting& setting, const Grid& grid) {
  const Index size = grid.rows * grid.columns;
  // Steps of -1, 0 and 1 keep every total exact in any order of addition.
  std::minstd_rand random;
  const Array<T> x(size, [&] { return static_cast<T>(static_cast<int>(random() % 3) - 1); });
  const Array<T> ours(size);
  const Array<T> theirs(size);
  const Array<T> copied(size);
  const std::vector tensors{x.shaped({grid.rows, grid.columns}),
                            ours.shaped({grid.rows, grid.columns})};
  const auto scan = grid.axis == 1 ? scan_along_rows<T> : scan_down_columns<T>;
  return {
      .accy = {"accy", [=, &setting] { setting.runtime.run(Scan{.axis = grid.axis}, tensors); }},
      .peers = {{"memcpy", [=] { threaded_copy(library_copy, x, copied); }},
                {"streaming copy", [=] { threaded_copy(streaming_copy, x, copied); }},
                {.name = grid.axis == 1 ? "std::inclusive_scan" : "std::transform by rows",
                 .run = [=] { scan(grid, x.data(), theirs.data()); },
                 .agrees = [=] { return std::ranges::equal(ours, theirs); },
                 .target = Target{},
                 .slow = true}},
      .work = 2.0 * size * sizeof(T),
      .rate = "GB/s",
      .target = scan_target(grid)};
}

template <class T>
void add_scans(Problems& problems, Random& random) {
  const auto add = [&](const std::string& size, const Grid& grid, bool drawn = false) {
    problems.push_back(
        {drawn ? "random scan" : "scan", fmt::format("{} {}", to_string(dtype_of<T>), size),
         [=](const Setting& setting) { return scan_contest<T>(setting, grid); }, drawn});
  };
  add("16 Ki", {1, 16 << 10});
  add("1 Mi", {1, 1 << 20});
  add("64 Mi", {1, 64 << 20});
  add("4096x4096, axis 0", {4096, 4096, 0});
  add("4096x4096, axis 1", {4096, 4096, 1});
  for (int i = 0; i < 9; ++i) {
    const Index size = log_uniform(random, 1 << 14, 1 << 24);
    const Index columns = i % 3 == 0 ? size : log_uniform(random, 2, size / 2);
    const Grid grid{size / columns, columns, i % 3 == 2 ? 0 : 1};
    add(fmt::format("{}x{}, axis {}", grid.rows, grid.columns, grid.axis), grid, true);
  }
}

}  // namespace

void add_scan_problems(Problems& problems) {
  Random random(problem_seed());
  add_scans<std::int32_t>(problems, random);
  add_scans<float>(problems, random);
}

}  // namespace accy::bench
