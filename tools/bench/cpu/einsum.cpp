// Whole einsum calls, beside numpy.einsum(optimize=True).
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

// NumPy is given no `out`: it is quickest when it may return a transposed view of its last product.
void einsum_contest(CpuContest& c, const char* equation, const std::vector<Dims>& shapes) {
  PythonCode numpy{.name = "NumPy", .run = fmt::format("np.einsum('{}'", equation)};
  std::vector<Tensor> tensors;
  for (const Dims& shape : shapes) {
    const std::string name = fmt::format("x{}", tensors.size());
    numpy.arrays.emplace_back(name, tensors.emplace_back(c.uniform<float>(shape)));
    numpy.run += ", " + name;
  }
  numpy.run += ", optimize=True)";
  tensors.push_back(c.zeros<float>(outputs_of(Einsum{equation}, tensors)[0].shape()));
  numpy.ours = tensors.back();
  numpy.tolerance = 1e-4;
  c.accy.time = c.running(Einsum{equation}, tensors);
  c.peers.push_back(in_python(numpy, c.threads));
}

void list_einsum(Problems& problems) {
  const auto add = [&](const char* kind, const char* equation, const char* sizes,
                       const std::vector<Dims>& shapes) {
    problems.push_back(cpu_problem(kind, fmt::format("{} at {}", equation, sizes), einsum_contest,
                                   equation, shapes));
  };
  const auto all = [](int rank, Index size) { return Dims(std::vector<Index>(rank, size)); };
  const Dims heads{8, 12, 128, 64};
  const Dims basis = all(2, 32);
  add("large", "ij,jk,kl->il", "256", std::vector(3, all(2, 256)));
  add("large", "bhqd,bhkd->bhqk", "8x12x128x64", {heads, heads});
  add("large", "pi,qj,ijkl,rk,sl->pqrs", "32", {basis, basis, all(4, 32), basis, basis});
  add("large", "abcd,dbef->acfe", "24", {all(4, 24), all(4, 24)});
  add("large", "ijk,jr,kr->ir", "200, r = 16", {all(3, 200), {200, 16}, {200, 16}});
  // Here NumPy's time is all planning.
  add("tiny", "ij,jk,kl->il", "16", std::vector(3, all(2, 16)));
}

const Registration kEinsum({"einsum", "beside numpy.einsum(optimize=True)", list_einsum});

}  // namespace
}  // namespace accy::bench
