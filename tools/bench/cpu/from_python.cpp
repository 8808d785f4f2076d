// Warm calls from Python on small arrays, beside NumPy's.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

constexpr const char* kSmallArrays = R"(
random = np.random.default_rng(0)
a, v = random.random((4, 4), np.float32), random.random(16, np.float32)
c, wide, mask = a.copy(), a.astype(np.float64), v > 0.5
offsets = np.array([0, 3, 9, 16])
starts = offsets[:-1]
)";

void python_contest(CpuContest& c, const std::string& ours, const std::string& theirs) {
  c.effort.sample_ns = 1e6;
  c.accy = in_python(
      {.name = "accy", .modules = "accy", .set_up = kSmallArrays, .run = "accy." + ours}, 1);
  // Importing accy too makes it the same Python.
  c.peers.push_back(in_python(
      {.name = "NumPy", .modules = "numpy, accy", .set_up = kSmallArrays, .run = "np." + theirs},
      1));
}

void list_python_calls(Problems& problems) {
  const auto add = [&](const char* ours, const char* theirs = nullptr) {
    problems.push_back(cpu_problem("warm, on 16 elements", ours, python_contest, ours,
                                   theirs != nullptr ? theirs : ours));
  };
  for (const char* call :
       {"matmul(a, a)", "matmul(a, a, out=c)", "matmul(a, wide)", "einsum('ij,jk', a, a)",
        "einsum('ij,jk,kl', a, a, a)", "tensordot(a, a, 1)", "sort(v)", "argsort(v)", "cumsum(v)",
        "cumsum(a)", "sum(a, axis=1)", "take(v, starts)", "copy(v)"}) {
    add(call);
  }
  add("syrk(a)", "matmul(a, a.T)");
  add("topk(v, 3)", "argpartition(v, -3)");
  add("scan(v, combine='max')", "maximum.accumulate(v)");
  add("segment_sum(v, offsets)", "add.reduceat(v, starts)");
  add("compact(v, mask)", "compress(mask, v)");
  add("map('e0 + e1', v, v)", "add(v, v)");
  add("map('e0 * e1', v, 2.0)", "multiply(v, 2.0)");
}

const Registration kPython({.name = "python",
                            .about = "warm calls from Python, beside NumPy's",
                            .list = list_python_calls,
                            .threaded = false});

}  // namespace
}  // namespace accy::bench
