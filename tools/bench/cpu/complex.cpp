// Complex products and herk beside each BLAS, and tensor networks beside opt_einsum on NumPy.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/blas.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

template <class Part>
using Number = std::complex<Part>;

template <class Part>
constexpr bool kSingle = sizeof(Part) == 4;
template <class Part>
constexpr double kTolerance = kSingle<Part> ? 5e-5 : 1e-12;

template <class Part>
Array<Number<Part>> random_numbers(CpuContest& c, const Dims& shape) {
  return c.filled<Number<Part>>(shape, [&] { return Number<Part>{c.next_real(), c.next_real()}; });
}

// With `adjoint`, b is a conjugate transpose.
template <class Part>
void product_contest(CpuContest& c, int m, int n, int k, bool adjoint) {
  const auto a = random_numbers<Part>(c, {m, k});
  const auto b = random_numbers<Part>(c, adjoint ? Dims{n, k} : Dims{k, n});
  const auto ours = c.zeros<Number<Part>>({m, n});
  c.accy.time =
      c.running(Matmul{.conj_b = adjoint}, {a, adjoint ? b.tensor.transpose() : b.tensor, ours});
  c.work = 8.0 * m * n * k;
  c.rate = "GFLOP/s";
  for (const Blas& blas : blas_libraries()) {
    const auto theirs = c.zeros<Number<Part>>({m, n});
    const auto run = [=, gemm = blas.find<decltype(cblas_cgemm)>(kSingle<Part> ? "cblas_cgemm"
                                                                               : "cblas_zgemm")] {
      const Number<Part> one = 1;
      const Number<Part> zero = 0;
      gemm(CblasRowMajor, CblasNoTrans, adjoint ? CblasConjTrans : CblasNoTrans, m, n, k, &one,
           a.data(), k, b.data(), adjoint ? k : n, &zero, theirs.data(), n);
    };
    c.peers.push_back(blas.with_threads(c.threads, run, close_to(ours, theirs, kTolerance<Part>)));
  }
}

// Results start as zeros, so the other half agrees too.
template <class Part>
void herk_contest(CpuContest& c, int n, int k, bool trans) {
  using Routine = std::conditional_t<kSingle<Part>, decltype(cblas_cherk), decltype(cblas_zherk)>;
  const auto a = random_numbers<Part>(c, trans ? Dims{k, n} : Dims{n, k});
  const auto ours = c.zeros<Number<Part>>({n, n});
  c.accy.time = c.running(Herk{.trans = trans}, {a, ours});
  c.work = 4.0 * n * (n + 1) * k;
  c.rate = "GFLOP/s";
  for (const Blas& blas : blas_libraries()) {
    const auto theirs = c.zeros<Number<Part>>({n, n});
    const auto run = [=, herk = blas.find<Routine>(kSingle<Part> ? "cblas_cherk" : "cblas_zherk")] {
      herk(CblasRowMajor, CblasLower, trans ? CblasConjTrans : CblasNoTrans, n, k, 1, a.data(),
           trans ? n : k, 0, theirs.data(), n);
    };
    c.peers.push_back(blas.with_threads(c.threads, run, close_to(ours, theirs, kTolerance<Part>)));
  }
}

// Operands whose axes have letters for labels.
struct TensorNetwork {
  std::string equation{};
  std::vector<Dims> shapes{};
  std::vector<Index> sizes{};  // by label

  static char letter(int label) { return char(label < 26 ? 'a' + label : 'A' + label - 26); }

  int new_label(Index size) {
    sizes.push_back(size);
    return int(sizes.size()) - 1;
  }
  // A negative label is an axis that it lacks.
  void add(std::initializer_list<int> labels) {
    if (!shapes.empty()) equation += ',';
    Dims& shape = shapes.emplace_back();
    for (const int label : labels) {
      if (label < 0) continue;
      equation += letter(label);
      shape.push_back(sizes[label]);
    }
  }
};

// Each site has a bond to each of its neighbours, as in a contracted PEPS.
TensorNetwork square_lattice(int side, Index bond) {
  TensorNetwork network;
  std::vector<int> above(side, -1);
  for (int row = 0; row < side; ++row) {
    for (int column = 0, left = -1; column < side; ++column) {
      const int right = column + 1 < side ? network.new_label(bond) : -1;
      const int below = row + 1 < side ? network.new_label(bond) : -1;
      network.add({std::exchange(left, right), std::exchange(above[column], below), right, below});
    }
  }
  network.equation += "->";
  return network;
}

// The overlap of two matrix product states of qubits.
TensorNetwork state_overlap(int sites, Index bond) {
  TensorNetwork network;
  int left[] = {-1, -1};
  for (int site = 0; site < sites; ++site) {
    const int qubit = network.new_label(2);
    for (int& own : left) {
      const int right = site + 1 < sites ? network.new_label(bond) : -1;
      network.add({std::exchange(own, right), qubit, right});
    }
  }
  network.equation += "->";
  return network;
}

// The state of some qubits after two-qubit gates in a brick pattern.
TensorNetwork circuit(int qubits, int layers) {
  TensorNetwork network;
  std::vector<int> wires(qubits, -1);
  for (int layer = 0; layer < layers; ++layer) {
    for (int qubit = layer % 2; qubit + 1 < qubits; qubit += 2) {
      const int first = network.new_label(2);
      const int second = network.new_label(2);
      network.add({first, second, std::exchange(wires[qubit], first),
                   std::exchange(wires[qubit + 1], second)});
    }
  }
  network.equation += "->";
  for (const int wire : wires) network.equation += TensorNetwork::letter(wire);
  return network;
}

// Both find their path once, off the clock.
template <class Part>
void network_contest(CpuContest& c, const TensorNetwork& network) {
  PythonCode peer{.name = "opt_einsum", .modules = "opt_einsum", .run = "contract(*xs)"};
  std::vector<Tensor> tensors;
  std::string operands;
  for (const Dims& shape : network.shapes) {
    const std::string name = fmt::format("x{}", tensors.size());
    peer.arrays.emplace_back(name, tensors.emplace_back(random_numbers<Part>(c, shape)));
    operands += name + ", ";
  }
  peer.set_up = fmt::format(
      "xs = [{}]\ncontract = opt_einsum.contract_expression('{}', *[x.shape for x in xs], "
      "optimize='auto-hq')",
      operands, network.equation);
  const Einsum op{network.equation};
  tensors.push_back(c.zeros<Number<Part>>(outputs_of(op, tensors)[0].shape()));
  peer.ours = tensors.back();
  peer.tolerance = 20 * kTolerance<Part>;
  c.accy.time = c.running(op, tensors);
  c.peers.push_back(in_python(peer, c.threads));
}

template <class Part>
std::string type_name() {
  return std::string(to_string(dtype_of<Number<Part>>));
}

template <class Part>
Problem product_problem(int m, int n, int k, bool adjoint = false) {
  return cpu_problem(
      std::min(m, n) <= 16 ? "skinny" : "large",
      fmt::format("{} {}x{}x{}{}", type_name<Part>(), m, n, k, adjoint ? ", b adjoint" : ""),
      product_contest<Part>, m, n, k, adjoint);
}

template <class Part>
Problem herk_problem(int n, int k, bool trans = false) {
  return cpu_problem(
      n <= 64 ? "herk, n up to 64" : "large",
      fmt::format("{} herk n = {}, k = {}{}", type_name<Part>(), n, k, trans ? ", trans" : ""),
      herk_contest<Part>, n, k, trans);
}

template <class Part>
Problem network_problem(const char* name, const TensorNetwork& network) {
  return cpu_problem(
      "tensor networks",
      fmt::format("{} {}: {} operands", type_name<Part>(), name, network.shapes.size()),
      network_contest<Part>, network);
}

void list_complex(Problems& problems) {
  for (const int size : {256, 1024}) {
    problems.push_back(product_problem<float>(size, size, size));
    problems.push_back(product_problem<double>(size, size, size));
  }
  problems.push_back(herk_problem<float>(1024, 1024));
  problems.push_back(herk_problem<double>(1024, 1024));
  problems.push_back(product_problem<float>(8, 2048, 2048));
  problems.push_back(product_problem<double>(8, 2048, 2048));
  problems.push_back(herk_problem<float>(64, 65536));
  problems.push_back(herk_problem<double>(64, 65536));
  problems.push_back(network_problem<float>("5x5 lattice, bond 6", square_lattice(5, 6)));
  problems.push_back(
      network_problem<double>("overlap of 12 sites, bond 32", state_overlap(12, 32)));
  problems.push_back(network_problem<float>("circuit of 16 qubits", circuit(16, 3)));
}

template <class Part>
Problem draw_of(Generator& random, int kind) {
  const auto size = [&](int least, int most) { return log_uniform(random, least, most); };
  const bool turned = random() % 2 == 1;
  const int small = size(2, 16);
  const int m = size(200, 1000);
  const int n = size(200, 1000);
  const int k = size(200, 1000);
  switch (kind) {
    case 0: return product_problem<Part>(m, n, k, turned);
    case 1: return product_problem<Part>(small, 3 * n, 3 * k, turned);
    case 2: return herk_problem<Part>(4 * small, 30 * k, turned);
    default: return herk_problem<Part>(n, k, turned);
  }
}

Problem draw_complex(Generator& random, int number) {
  return (number / 4 % 2 == 0 ? draw_of<float> : draw_of<double>)(random, number % 4);
}

const Registration kComplex(
    {"complex", "products and herk beside each BLAS; tensor networks beside opt_einsum",
     list_complex, draw_complex});

}  // namespace
}  // namespace accy::bench
