// A program that links its own TBB. It fails unless its call ran in its arena, with no pool.
#include <oneapi/tbb/task_arena.h>

#include <accy/accy.hpp>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

int main() {
  constexpr int kSize = 512;
  std::vector<float> ones(std::size_t{kSize} * kSize, 1);
  std::vector<float> product(ones.size());
  const accy::Tensor x = accy::view(ones.data(), {kSize, kSize});
  tbb::task_arena(2).execute(
      [&] { accy::run(accy::Matmul{}, {x, x, accy::view(product.data(), {kSize, kSize})}); });
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "accy-worker") return std::puts("accy started its own pool"), 1;
  }
  return product.back() == kSize ? 0 : 1;
}
