// The cost of a warm call, seen on problems of one element.
#include "tools/bench/data.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

template <class Op>
void add_dispatch(Problems& problems, const std::string& op, int tensor_count) {
  for (const bool prepared : {false, true}) {
    const auto set_up = [=](const Setting& setting) -> Contest {
      const Array<float> data(tensor_count);
      std::vector<Tensor> tensors;
      for (float& element : data) tensors.push_back(view(&element, {1, 1}));
      if (!prepared)
        return {{"accy", [&setting, tensors, data] { setting.runtime.run(Op{}, tensors); }}};
      const Plan plan = setting.runtime.prepare(Op{}, tensors);
      return {{"accy", [plan, tensors, data] { plan.run(tensors); }}};
    };
    problems.push_back({"warm dispatch", op + (prepared ? " by Plan::run" : " by run"), set_up});
  }
}

}  // namespace

void add_dispatch_problems(Problems& problems) {
  add_dispatch<Matmul>(problems, "matmul", 3);
  add_dispatch<Scan>(problems, "scan", 2);
}

}  // namespace accy::bench
