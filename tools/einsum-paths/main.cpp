// accy's side of compare.py. Each line of input is an equation and then every operand's sizes. Each
// line of output is the CPU seconds from those to a path, and then the path in NumPy's convention.
#include <algorithm>
#include <ctime>
#include <iostream>
#include <sstream>

#include "families/einsum/problem.hpp"
#include "families/einsum/search.hpp"

namespace accy::einsum {
namespace {

void answer(const std::string& line, Strategy strategy) {
  std::istringstream words(line);
  std::string text;
  words >> text;
  std::vector<Layout> layouts;
  for (const std::string_view term : split(std::string_view(text).substr(0, text.find('-')), ',')) {
    std::vector<Index> shape(term.size());
    for (Index& size : shape) words >> size;
    // The searches do not look at strides, so the tensors need not fit in memory.
    layouts.push_back({DType::f32, shape, std::vector<Index>(shape.size())});
  }

  Path path;
  int repeats = 0;
  const std::clock_t start = std::clock();
  for (; std::clock() - start < CLOCKS_PER_SEC / 200; ++repeats) {
    const Equation equation(text, layouts);
    std::vector<Operand> operands;
    operands.reserve(layouts.size() + 1);
    for (const Layout& layout : layouts) operands.push_back({layout});
    operands.push_back({Layout{DType::f32, equation.output_shape(), equation.output_shape()}});
    path = by_position(find_path(Contraction(equation, operands).network, {.strategy = strategy}));
  }
  std::cout << double(std::clock() - start) / CLOCKS_PER_SEC / repeats;
  for (const auto [first, second] : path) std::cout << ' ' << first << ' ' << second;
  std::cout << '\n';
}

}  // namespace
}  // namespace accy::einsum

int main(int argc, char** argv) {
  const auto& names = accy::detail::EnumTraits<accy::Strategy>::names;
  const auto* name = argc == 2 ? std::ranges::find(names, argv[1]) : std::end(names);
  if (name == std::end(names)) {
    std::cerr << "usage: accy_einsum_paths STRATEGY <networks\n";
    return 2;
  }
  try {
    for (std::string line; std::getline(std::cin, line);) {
      accy::einsum::answer(line, accy::Strategy(name - names));
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
