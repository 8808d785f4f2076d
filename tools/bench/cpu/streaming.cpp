// The ops that memory limits: scan, reduce, map and transposes, beside copies that move as many
// bytes. Each tensor counts once, be it read or written, so a reduction of n bytes meets a copy of
// n / 2.
#include "tools/bench/cpu/contest.hpp"

namespace accy::bench {
namespace {

struct Matrix {
  Index rows;
  Index columns;

  Index size() const { return rows * columns; }
  Dims shape() const { return {rows, columns}; }
  std::string text() const { return fmt::format("{}x{}", rows, columns); }
  const char* kind() const { return size() > 1 << 21 ? "beyond the cache" : "within the cache"; }
};

constexpr Matrix kMatrices[] = {{200, 200}, {1024, 1024}, {4096, 4096}, {5001, 5003}};

// is_right(row, column) holds throughout `m` if accy's result is the definition's.
template <class Op, class IsRight>
void against_copies(CpuContest& c, const Op& op, const std::vector<Tensor>& tensors, Matrix m,
                    IsRight is_right) {
  Index bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.size() * Index(size_of(tensor.dtype()));
  c.accy.time = c.running(op, tensors);
  c.add_copies(bytes);
  c.is_right = [=] {
    for (Index row = 0; row < m.rows; ++row) {
      for (Index column = 0; column < m.columns; ++column) {
        if (!is_right(row, column)) return false;
      }
    }
    return true;
  };
}

template <class T>
void scan_contest(CpuContest& c, Matrix m, int axis) {
  const auto x = c.signs<T>(m.shape());
  const auto out = c.zeros<T>(m.shape());
  against_copies(c, Scan{.axis = axis}, {x, out}, m, [=](Index row, Index column) {
    const Index i = row * m.columns + column;
    if (axis == 0) return out[i] == x[i] + (row == 0 ? 0 : out[i - m.columns]);
    return out[i] == x[i] + (column == 0 ? 0 : out[i - 1]);
  });
}

// An axis of -1 is all.
void reduce_contest(CpuContest& c, Matrix m, int axis) {
  const auto x = c.signs<float>(m.shape());
  const auto out = c.zeros<float>(axis < 0 ? Dims{} : Dims{axis == 0 ? m.columns : m.rows});
  std::vector<float> sums(out.size());
  for (Index row = 0; row < m.rows; ++row) {
    for (Index column = 0; column < m.columns; ++column) {
      sums[axis < 0 ? 0 : axis == 0 ? column : row] += x[row * m.columns + column];
    }
  }
  against_copies(c, Reduce{axis < 0 ? Dims{} : Dims{axis}}, {x, out}, {1, std::ssize(sums)},
                 [=](Index /*row*/, Index i) { return out[i] == sums[i]; });
}

// The second input is a whole matrix, or one row.
void map_contest(CpuContest& c, Matrix m, bool bias) {
  const auto a = c.signs<float>(m.shape());
  const auto b = c.signs<float>({bias ? 1 : m.rows, m.columns});
  const auto out = c.zeros<float>(m.shape());
  against_copies(c, Map{bias ? "relu(e0 + e1)" : "e0 + e1"}, {a, b, out}, m,
                 [=](Index row, Index column) {
                   const Index i = row * m.columns + column;
                   return out[i] == (bias ? std::max(a[i] + b[column], 0.0F) : a[i] + b[i]);
                 });
}

template <class T>
void transpose_contest(CpuContest& c, Matrix m) {
  const auto x = c.uniform<T>(m.shape());
  const auto out = c.zeros<T>({m.columns, m.rows});
  against_copies(c, Copy{}, {x.tensor.transpose(), out}, m, [=](Index row, Index column) {
    return out[column * m.rows + row] == x[row * m.columns + column];
  });
}

Problem scan_problem(bool floats, Matrix m, int axis, std::string size = "") {
  if (size.empty()) size = fmt::format("{}, axis {}", m.text(), axis);
  return cpu_problem(axis == 0 ? "down columns" : m.kind(), (floats ? "f32 " : "i32 ") + size,
                     floats ? scan_contest<float> : scan_contest<std::int32_t>, m, axis);
}

Problem reduce_problem(Matrix m, int axis) {
  const std::string axes = axis < 0 ? "all" : fmt::format("axis {}", axis);
  return cpu_problem(m.kind(), fmt::format("f32 {}, {}", m.text(), axes), reduce_contest, m, axis);
}

Problem map_problem(Matrix m, bool bias) {
  return cpu_problem(m.kind(),
                     fmt::format("f32 {}, {}", m.text(), bias ? "relu(a + row)" : "a + b"),
                     map_contest, m, bias);
}

Problem transpose_problem(Matrix m, bool floats) {
  return cpu_problem(m.kind(), (floats ? "f32 " : "i16 ") + m.text(),
                     floats ? transpose_contest<float> : transpose_contest<std::int16_t>, m);
}

void list_scans(Problems& problems) {
  for (const bool floats : {false, true}) {
    problems.push_back(scan_problem(floats, {1, 16 << 10}, 1, "16 Ki"));
    problems.push_back(scan_problem(floats, {1, 1 << 20}, 1, "1 Mi"));
    problems.push_back(scan_problem(floats, {1, 64 << 20}, 1, "64 Mi"));
    for (const int axis : {0, 1}) problems.push_back(scan_problem(floats, {4096, 4096}, axis));
  }
}

// Each of the matrices, in each of the op's variants.
template <auto kProblem, auto... kVariants>
void list_matrices(Problems& problems) {
  for (const Matrix m : kMatrices) (problems.push_back(kProblem(m, kVariants)), ...);
}

Matrix draw_matrix(Generator& random) {
  const Index size = log_uniform(random, 1 << 14, 1 << 24);
  const Index columns = log_uniform(random, 2, size / 2);
  return {size / columns, columns};
}

Problem draw_scan(Generator& random, int number) {
  const Matrix m = draw_matrix(random);
  return scan_problem(number % 2 == 1, number % 3 == 0 ? Matrix{1, m.size()} : m,
                      number % 3 == 2 ? 0 : 1);
}

template <auto kProblem>
Problem draw_variant(Generator& random, int number) {
  return kProblem(draw_matrix(random), number % 2);
}

const Registration kScan({"scan", "beside a copy", list_scans, draw_scan});
const Registration kReduce({"reduce", "beside a copy", list_matrices<reduce_problem, -1, 0, 1>,
                            draw_variant<reduce_problem>});
const Registration kMap({"map", "beside a copy", list_matrices<map_problem, false, true>,
                         draw_variant<map_problem>});
const Registration kTranspose({"transpose", "beside a copy",
                               list_matrices<transpose_problem, true, false>,
                               draw_variant<transpose_problem>});

}  // namespace
}  // namespace accy::bench
