#include <fmt/core.h>

#include <numeric>

#include "tools/bench/data.hpp"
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

// Moves the bytes that a scan must, and computes nothing. Small arrays stay on one thread.
template <class T>
void threaded_copy(const Array<T>& from, const Array<T>& to) {
  constexpr Index kPiece = 1 << 16;
  const Index size = std::ssize(from);
  in_parallel((size + kPiece - 1) / kPiece, [&](Index first, Index last) {
    std::copy(from.data() + first * kPiece, from.data() + std::min(last * kPiece, size),
              to.data() + first * kPiece);
  });
}

template <class T>
Contest scan_contest(const Setting& setting, const Grid& grid) {
  const Index size = grid.rows * grid.columns;
  // Steps of -1, 0 and 1 keep every total exact in any order of addition.
  Random random;
  const Array<T> x(size, [&] { return static_cast<T>(static_cast<int>(random() % 3) - 1); });
  const Array<T> ours(size);
  const Array<T> theirs(size);
  const Array<T> copied(size);
  const std::vector tensors{x.shaped({grid.rows, grid.columns}),
                            ours.shaped({grid.rows, grid.columns})};
  const auto scan = grid.axis == 1 ? scan_along_rows<T> : scan_down_columns<T>;
  return {
      .accy = {"accy", [=, &setting] { setting.runtime.run(Scan{.axis = grid.axis}, tensors); }},
      .peers = {{.name = grid.axis == 1 ? "std::inclusive_scan" : "std::transform by rows",
                 .run = [=] { scan(grid, x.data(), theirs.data()); },
                 .agrees = [=] { return std::ranges::equal(ours, theirs); }},
                {"threaded copy", [=] { threaded_copy(x, copied); }}},
      .work = 2.0 * size * sizeof(T),
      .rate = "GB/s"};
}

template <class T>
void add_scans(Problems& problems) {
  const auto add = [&](const char* size, const Grid& grid, double target = 0) {
    problems.push_back({"scan", fmt::format("{} {}", to_string(dtype_of<T>), size),
                        [=](const Setting& setting) { return scan_contest<T>(setting, grid); },
                        target});
  };
  add("16 Ki", {1, 16 << 10});
  add("1 Mi", {1, 1 << 20}, dtype_of<T> == DType::f32 ? 3 : 0);
  add("64 Mi", {1, 64 << 20});
  add("4096x4096, axis 0", {4096, 4096, 0});
  add("4096x4096, axis 1", {4096, 4096, 1});
}

}  // namespace

void add_scan_problems(Problems& problems) {
  add_scans<std::int32_t>(problems);
  add_scans<float>(problems);
}

}  // namespace accy::bench
