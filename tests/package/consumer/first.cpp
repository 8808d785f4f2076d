// A user's first program. Usage: app cpu|cuda
#include <accy/accy.hpp>
#include <array>
#include <cstdio>
#include <string_view>

int main(int argc, char** argv) try {
  const bool on_gpu = argc > 1 && std::string_view(argv[1]) == "cuda";
  std::array<float, 4> values{1, 2, 3, 4};
  const accy::Buffer x = accy::empty(accy::DType::f32, {2, 2}, on_gpu ? accy::cuda() : accy::cpu());
  accy::copy(accy::view(values.data(), {2, 2}), x);
  accy::run(accy::Matmul{}, {x, x, x});
  accy::run(accy::Sort{.descending = true}, {x, x});
  accy::run(accy::Scan{}, {x, x});
  accy::copy(x, accy::view(values.data(), {2, 2}));
  std::printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);
} catch (const accy::Error& error) {
  std::puts(error.what());
  return 1;
}
