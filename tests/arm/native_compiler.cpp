// The compiler plugin as a program. Its arguments are Clang's options, and it reads the source. It
// prints the object, or prints the log and exits with 1.
#include <iostream>
#include <iterator>

#include "jit/cpu/plugin_loader.hpp"

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  const std::string source(std::istreambuf_iterator<char>(std::cin), {});
  const accy::ForkDelay delay;
  AccyBytes output{};
  const bool compiled = accy::jit_cpu::compiler_plugin(delay).compile(
      argv + 1, argc - 1, source.data(), source.size(), true, &output);
  std::cout << accy::jit_cpu::take_bytes(output) << std::flush;
  return compiled ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
