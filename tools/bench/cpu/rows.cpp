// Softmax and the norms, each one Map, beside PyTorch's own kernels for them.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

struct Recipe {
  const char* name;
  const char* expression;
  int weights;  // the rows of them that follow x
  const char* in_pytorch;
};

constexpr Recipe kRecipes[] = {
    {"softmax", "p = exp(e0 - max(e0)); p / sum(p)", 0, "torch.softmax(x, -1, out=y)"},
    {"layer norm", "d = e0 - mean(e0); d * rsqrt(mean(d * d) + 1e-5) * e1 + e2", 2,
     "torch.layer_norm(x, shape, w, b, 1e-5)"},
    {"RMS norm", "e0 * rsqrt(mean(e0 * e0) + 1e-5) * e1", 1, "torch.rms_norm(x, shape, w, 1e-5)"}};

// PyTorch's norms take no `out`, so its allocator is told to keep what is freed. Otherwise their
// time would be that of page faults.
constexpr const char* kTorchSetUp = R"(
import ctypes
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)
torch.set_num_threads(threads)
x, w, b = (torch.from_numpy(array) for array in (x, w, b))
y, shape = torch.empty_like(x), w.shape
)";

void rows_contest(CpuContest& c, const Recipe& recipe, Index rows, Index length) {
  const auto x = c.uniform<float>({rows, length});
  const auto w = c.uniform<float>({length});
  const auto b = c.uniform<float>({length});
  const auto y = c.zeros<float>({rows, length});
  std::vector<Tensor> tensors{x, w, b};
  tensors.erase(tensors.begin() + 1 + recipe.weights, tensors.end());
  tensors.push_back(y);
  c.accy.time = c.running(Map{recipe.expression}, tensors);
  c.add_copies(2 * Index(x.size_bytes()));
  Contender pytorch = in_python({.name = "PyTorch",
                                 .modules = "torch",
                                 .arrays = {{"x", x}, {"w", w}, {"b", b}},
                                 .set_up = kTorchSetUp,
                                 .run = recipe.in_pytorch,
                                 .ours = y,
                                 .tolerance = 1e-5},
                                c.threads);
  pytorch.apart = true;
  c.peers.push_back(std::move(pytorch));
}

Problem rows_problem(const Recipe& recipe, Index rows, Index length) {
  return cpu_problem(recipe.name, fmt::format("{} f32 {}x{}", recipe.name, rows, length),
                     rows_contest, recipe, rows, length);
}

void list_rows(Problems& problems) {
  for (const Recipe& recipe : kRecipes) {
    problems.push_back(rows_problem(recipe, 4096, 1024));
    problems.push_back(rows_problem(recipe, 65536, 64));
    problems.push_back(rows_problem(recipe, 64, 50257));
  }
}

Problem draw_rows(Generator& random, int number) {
  const Index length = log_uniform(random, 3, 1 << 20);
  const Index rows = std::max<Index>(log_uniform(random, 1 << 16, 1 << 22) / length, 1);
  return rows_problem(kRecipes[number % std::size(kRecipes)], rows, length);
}

const Registration kRows({"rows", "softmax and the norms, beside PyTorch", list_rows, draw_rows});

}  // namespace
}  // namespace accy::bench
