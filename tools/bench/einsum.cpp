#include <fmt/core.h>

#include <string>

#include "tools/bench/data.hpp"
#include "tools/bench/peers/python.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

struct Contraction {
  std::string equation;
  std::string sizes;  // as the report shows them
  std::vector<Dims> operands;
  Dims out;
  int calls = 1;
};

Index element_count(const Dims& shape) { return view(nullptr, DType::f32, shape).size(); }

// NumPy is given no `out`: it is quickest when it may return a transposed view of its last product.
Contest einsum_contest(const Contraction& problem, const Setting& setting) {
  Random random(1);
  std::uniform_real_distribution<float> unit(-1, 1);
  std::vector<Array<float>> arrays;
  std::vector<Tensor> tensors;
  std::vector<NamedArray> named;
  std::string call = fmt::format("np.einsum('{}'", problem.equation);
  for (const Dims& shape : problem.operands) {
    arrays.emplace_back(element_count(shape), [&] { return unit(random); });
    tensors.push_back(arrays.back().shaped(shape));
    named.push_back({fmt::format("x{}", named.size()), tensors.back()});
    call += ", " + named.back().name;
  }
  call += ", optimize=True)";
  const Array<float> ours(element_count(problem.out));
  const Array<float> theirs(element_count(problem.out));
  tensors.push_back(ours.shaped(problem.out));
  named.push_back({"out", theirs.shaped(problem.out)});

  const auto run_accy = [problem, arrays, ours, tensors, &setting] {
    for (int i = 0; i < problem.calls; ++i) setting.runtime.run(Einsum{problem.equation}, tensors);
  };
  const auto in_python = [&](const std::string& statement) {
    return python_function({statement, named, setting.threads});
  };
  const auto agrees = [ours, theirs, save = in_python("out[...] = " + call)] {
    save();
    const float scale = std::ranges::max(theirs);
    return std::ranges::equal(ours, theirs,
                              [&](float a, float b) { return std::abs(a - b) <= 1e-4F * scale; });
  };
  const std::string repeated = fmt::format("[{} is None for _ in range({})]", call, problem.calls);
  return {.accy = {"accy", run_accy},
          .peers = {{.name = "NumPy", .run = in_python(repeated), .agrees = agrees}},
          .calls = problem.calls,
          .target = {"einsum", "numpy.einsum(optimize=True)", 1.5, 0.95}};
}

}  // namespace

void add_einsum_problems(Problems& problems) {
  const auto all = [](int rank, Index size) { return Dims(std::vector<Index>(rank, size)); };
  const Dims heads{8, 12, 128, 64};
  const Dims turn = all(2, 32);
  const Contraction contractions[] = {
      {"ij,jk,kl->il", "16", std::vector(3, all(2, 16)), all(2, 16), 100},
      {"ij,jk,kl->il", "256", std::vector(3, all(2, 256)), all(2, 256)},
      {"bhqd,bhkd->bhqk", "8x12x128x64", {heads, heads}, {8, 12, 128, 128}},
      {"pi,qj,ijkl,rk,sl->pqrs", "32", {turn, turn, all(4, 32), turn, turn}, all(4, 32)},
      {"abcd,dbef->acfe", "24", {all(4, 24), all(4, 24)}, all(4, 24)},
      {"ijk,jr,kr->ir", "200, r = 16", {all(3, 200), {200, 16}, {200, 16}}, {200, 16}},
  };
  for (const Contraction& problem : contractions) {
    problems.push_back({"einsum", fmt::format("{} at {}", problem.equation, problem.sizes),
                        [=](const Setting& setting) { return einsum_contest(problem, setting); }});
  }
}

}  // namespace accy::bench
