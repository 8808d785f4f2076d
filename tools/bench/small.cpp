// Reduce, Map and transposes, against copies that move as many bytes. Each tensor counts once, be
// it read or written, so a reduction of n bytes meets a copy of n / 2.
#include <fmt/core.h>

#include "tools/bench/copies.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

struct Matrix {
  Index rows;
  Index columns;

  Index size() const { return rows * columns; }
};

// Small whole numbers keep every result exact.
template <class T>
Array<T> seeded(Index size, unsigned seed = 1) {
  std::minstd_rand random(seed);
  return {size, [&] { return static_cast<T>(static_cast<int>(random() % 3) - 1); }};
}

template <class Op>
Contest against_copies(const Setting& setting, const std::string& what, const Op& op,
                       const std::vector<Tensor>& tensors, const std::function<bool()>& is_right) {
  constexpr Index kMostCachedBytes = 16 << 20;
  Index bytes = 0;
  for (const Tensor& tensor : tensors)
    bytes += tensor.size() * static_cast<Index>(size_of(tensor.dtype()));
  const auto from = seeded<float>(bytes / 8);
  const Array<float> to(bytes / 8);
  return {.accy = {"accy", [=, &setting] { setting.runtime.run(op, tensors); }},
          .peers = {{.name = "memcpy",
                     .run = [=] { threaded_copy(library_copy, from, to); },
                     .agrees = is_right},
                    {"streaming copy", [=] { threaded_copy(streaming_copy, from, to); }}},
          .work = static_cast<double>(bytes),
          .rate = "GB/s",
          .target = {.problems = what + (bytes > kMostCachedBytes ? " beyond the cache"
                                                                  : " within the cache"),
                     .against = "a copy",
                     .mean = 0.7}};
}

// An axis of -1 is all.
Contest reduce_contest(const Setting& setting, Matrix m, int axis) {
  const auto x = seeded<float>(m.size());
  const Array<float> out(axis < 0 ? 1 : axis == 0 ? m.columns : m.rows);
  const auto is_right = [=] {
    std::vector<float> sums(out.size());
    for (Index i = 0; i < m.size(); ++i)
      sums[axis < 0 ? 0 : axis == 0 ? i % m.columns : i / m.columns] += x[i];
    return std::ranges::equal(sums, out);
  };
  return against_copies(
      setting, "reduce", Reduce{axis < 0 ? Dims{} : Dims{axis}},
      {x.shaped({m.rows, m.columns}), out.shaped(axis < 0 ? Dims{} : Dims{out.size()})}, is_right);
}

// The second input is a whole matrix, or one row.
Contest map_contest(const Setting& setting, Matrix m, bool bias) {
  const auto a = seeded<float>(m.size());
  const auto b = seeded<float>(bias ? m.columns : m.size(), 2);
  const Array<float> out(m.size());
  const auto is_right = [=] {
    for (std::size_t i = 0; i < out.size(); ++i) {
      const float sum = a[i] + b[i % b.size()];
      if (out[i] != (bias ? std::max(sum, 0.0F) : sum)) return false;
    }
    return true;
  };
  const Dims shape{m.rows, m.columns};
  return against_copies(
      setting, "map", Map{bias ? "relu(e0 + e1)" : "e0 + e1"},
      {a.shaped(shape), b.shaped({bias ? 1 : m.rows, m.columns}), out.shaped(shape)}, is_right);
}

template <class T>
Contest transpose_contest(const Setting& setting, Matrix m) {
  const auto x = seeded<T>(m.size());
  const Array<T> out(m.size());
  const auto is_right = [=] {
    for (Index i = 0; i < m.size(); ++i) {
      if (out[i] != x[i % m.rows * m.columns + i / m.rows]) return false;
    }
    return true;
  };
  return against_copies(
      setting, "transpose", Copy{},
      {x.shaped({m.rows, m.columns}).transpose(), out.shaped({m.columns, m.rows})}, is_right);
}

}  // namespace

void add_small_problems(Problems& problems) {
  for (const Matrix m :
       {Matrix{200, 200}, Matrix{1024, 1024}, Matrix{4096, 4096}, Matrix{5001, 5003}}) {
    const auto add = [&](const char* group, const char* type, const char* detail,
                         const auto& set_up) {
      problems.push_back(
          {group, fmt::format("{} {}x{}{}", type, m.rows, m.columns, detail), set_up});
    };
    add("reduce", "f32", ", all", [=](const Setting& s) { return reduce_contest(s, m, -1); });
    add("reduce", "f32", ", axis 0", [=](const Setting& s) { return reduce_contest(s, m, 0); });
    add("reduce", "f32", ", axis 1", [=](const Setting& s) { return reduce_contest(s, m, 1); });
    add("map", "f32", ", a + b", [=](const Setting& s) { return map_contest(s, m, false); });
    add("map", "f32", ", relu(a + row)", [=](const Setting& s) { return map_contest(s, m, true); });
    add("transpose", "f32", "", [=](const Setting& s) { return transpose_contest<float>(s, m); });
    add("transpose", "i16", "",
        [=](const Setting& s) { return transpose_contest<std::int16_t>(s, m); });
  }
}

}  // namespace accy::bench
