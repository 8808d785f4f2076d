// The ops that memory limits: scan, reduce, map and transposes, beside copies that move as many
// bytes. Each tensor counts once, be it read or written, so a reduction of n bytes meets a copy of
// n / 2.
#include <array>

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
                    const IsRight& is_right) {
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
template <class T>
void reduce_contest(CpuContest& c, Matrix m, int axis) {
  const auto x = c.signs<T>(m.shape());
  const auto out = c.zeros<T>(axis < 0 ? Dims{} : Dims{axis == 0 ? m.columns : m.rows});
  std::vector<T> sums(out.size());
  for (Index row = 0; row < m.rows; ++row) {
    for (Index column = 0; column < m.columns; ++column) {
      sums[axis < 0 ? 0 : axis == 0 ? column : row] += x[row * m.columns + column];
    }
  }
  against_copies(c, Reduce{axis < 0 ? Dims{} : Dims{axis}}, {x, out}, {1, std::ssize(sums)},
                 [=](Index /*row*/, Index i) { return out[i] == sums[i]; });
}

// The shape of a map's second input.
enum class Operand { matrix, row, column };

void map_contest(CpuContest& c, Matrix m, Operand operand) {
  const bool bias = operand != Operand::matrix;
  const Matrix own{operand == Operand::row ? 1 : m.rows,
                   operand == Operand::column ? 1 : m.columns};
  const auto a = c.signs<float>(m.shape());
  const auto b = c.signs<float>(own.shape());
  const auto out = c.zeros<float>(m.shape());
  against_copies(
      c, Map{bias ? "relu(e0 + e1)" : "e0 + e1"}, {a, b, out}, m, [=](Index row, Index column) {
        const Index i = row * m.columns + column;
        const float sum =
            a[i] + b[std::min(row, own.rows - 1) * own.columns + std::min(column, own.columns - 1)];
        return out[i] == (bias ? std::max(sum, 0.0F) : sum);
      });
}

// Copies all but the last column of a matrix.
template <class T>
void slice_contest(CpuContest& c, Matrix m) {
  const auto x = c.uniform<T>({m.rows, m.columns + 1});
  const auto out = c.zeros<T>(m.shape());
  against_copies(c, Copy{}, {x.tensor.slice(1, 0, m.columns), out}, m,
                 [=](Index row, Index column) {
                   return out[row * m.columns + column] == x[row * (m.columns + 1) + column];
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

template <class T>
Problem scan_problem(Matrix m, int axis, std::string size = "") {
  if (size.empty()) size = fmt::format("{}, axis {}", m.text(), axis);
  return cpu_problem(axis == 0 ? "down columns" : m.kind(),
                     fmt::format("{} {}", to_string(dtype_of<T>), size), scan_contest<T>, m, axis);
}

template <class T>
Problem reduce_problem(Matrix m, int axis) {
  const std::string axes = axis < 0 ? "all" : fmt::format("axis {}", axis);
  return cpu_problem(m.kind(), fmt::format("{} {}, {}", to_string(dtype_of<T>), m.text(), axes),
                     reduce_contest<T>, m, axis);
}

Problem map_problem(Matrix m, Operand operand) {
  constexpr std::array kNames{"a + b", "relu(a + row)", "relu(a + column)"};
  return cpu_problem(m.kind(), fmt::format("f32 {}, {}", m.text(), kNames[int(operand)]),
                     map_contest, m, operand);
}

template <class T>
Problem slice_problem(Matrix m) {
  return cpu_problem(m.kind(),
                     fmt::format("{} {}, copy of a slice", to_string(dtype_of<T>), m.text()),
                     slice_contest<T>, m);
}

template <class T>
Problem transpose_problem(Matrix m) {
  return cpu_problem(m.kind(), fmt::format("{} {}", to_string(dtype_of<T>), m.text()),
                     transpose_contest<T>, m);
}

template <class T>
void list_scans_of(Problems& problems) {
  problems.push_back(scan_problem<T>({1, 16 << 10}, 1, "16 Ki"));
  problems.push_back(scan_problem<T>({1, 1 << 20}, 1, "1 Mi"));
  problems.push_back(scan_problem<T>({1, 64 << 20}, 1, "64 Mi"));
  for (const int axis : {0, 1}) problems.push_back(scan_problem<T>({4096, 4096}, axis));
}

void list_scans(Problems& problems) {
  list_scans_of<std::int32_t>(problems);
  list_scans_of<float>(problems);
}

// Each of the matrices, in each of the op's variants.
template <auto kProblem, auto... kVariants>
void list_matrices(Problems& problems) {
  for (const Matrix m : kMatrices) (problems.push_back(kProblem(m, kVariants)), ...);
}

void list_transposes(Problems& problems) {
  for (const Matrix m : kMatrices) {
    problems.push_back(transpose_problem<float>(m));
    problems.push_back(transpose_problem<std::int16_t>(m));
  }
}

Matrix draw_matrix(Generator& random) {
  const Index size = log_uniform(random, 1 << 14, 1 << 24);
  const Index columns = log_uniform(random, 2, size / 2);
  return {size / columns, columns};
}

template <auto... kChoices>
auto one_of(Generator& random) {
  return std::array{kChoices...}[random() % sizeof...(kChoices)];
}

Problem draw_scan(Generator& random, int /*number*/) {
  const auto problem = one_of<scan_problem<std::int32_t>, scan_problem<float>,
                              scan_problem<std::int64_t>, scan_problem<double>>(random);
  const int axis = one_of<0, 1>(random);
  return problem(draw_matrix(random), axis, "");
}

Problem draw_reduce(Generator& random, int /*number*/) {
  const auto problem =
      one_of<reduce_problem<std::int32_t>, reduce_problem<float>, reduce_problem<double>>(random);
  const int axis = one_of<0, 1>(random);
  return problem(draw_matrix(random), axis);
}

Problem draw_map(Generator& random, int number) {
  const Matrix m = draw_matrix(random);
  if (number % 3 != 2) return map_problem(m, number % 3 == 0 ? Operand::row : Operand::column);
  return one_of<slice_problem<std::int8_t>, slice_problem<float>>(random)(m);
}

Problem draw_transpose(Generator& random, int /*number*/) {
  const Matrix m = draw_matrix(random);
  return one_of<transpose_problem<std::int8_t>, transpose_problem<std::int16_t>,
                transpose_problem<float>, transpose_problem<double>>(random)(m);
}

const Registration kScan({"scan", "beside a copy", list_scans, draw_scan});
const Registration kReduce({"reduce", "beside a copy",
                            list_matrices<reduce_problem<float>, -1, 0, 1>, draw_reduce});
const Registration kMap({"map", "beside a copy",
                         list_matrices<map_problem, Operand::matrix, Operand::row>, draw_map});
const Registration kTranspose({"transpose", "beside a copy", list_transposes, draw_transpose});

}  // namespace
}  // namespace accy::bench
