// Rows of f32 times weights as GGUF stores them, beside ggml and ONNX Runtime. Those two round the
// rows to 8 bits beside quantised weights, which accy does only when told to.
#include <cstring>

#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

using detail::is_quantized, detail::type_info;

constexpr DType kTypes[] = {DType::f16,  DType::bf16, DType::q8_0,
                            DType::q4_0, DType::q4_k, DType::q6_k};

// A run goes through this many bytes of copies of the weights, so that they come from memory. If
// that would take too long it takes fewer, and as many other bytes are read before it.
constexpr Index kCycleBytes = Index{96} << 20;
constexpr Index kMostMultiplies = Index{1} << 28;
// The other rows repeat these, since drawing them all would take longer than the timing.
constexpr Index kDrawnRows = 61;

struct Layer {
  DType type;
  Index m;
  Index n;
  Index k;
  bool rounds;
};

// Random codes, with scales near 2^-7. A 16-bit weight is like one of those scales.
void fill_weights(std::span<std::uint8_t> bytes, DType type, Generator& random) {
  std::ranges::generate(bytes, [&] { return std::uint8_t(random()); });
  const std::size_t block = size_of(type);
  for (std::size_t at = 0; at < bytes.size(); at += block) {
    std::uint8_t& top = bytes[at + (type == DType::q6_k ? block - 1 : 1)];
    top = (top & 0x83) | (type == DType::bf16 ? 0x3c : 0x20);
    if (type == DType::q4_k) bytes[at + 3] = top;
  }
}

// Fills the bytes with copies of their start.
void repeat(std::span<std::uint8_t> bytes, std::size_t period) {
  for (std::size_t at = period; at < bytes.size(); at += period) {
    std::memcpy(&bytes[at], bytes.data(), std::min(period, bytes.size() - at));
  }
}

// Several streams keep more lines on their way than one does.
std::uint64_t read_lines(std::span<const std::uint8_t> bytes) {
  constexpr std::size_t kStreams = 8;
  constexpr std::size_t kLine = 64;
  // Not a multiple of a page, or the streams would share a set of the cache.
  const std::size_t part = ((bytes.size() / kStreams / kLine - 1) | 1) * kLine;
  const std::uint8_t* const first = bytes.data();
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < part; at += kLine) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) sum += first[stream * part + at];
  }
  return sum;
}

// Only brings in the bytes, on all the threads.
std::function<void()> reader(CpuContest& c, std::span<const std::uint8_t> bytes) {
  const Array<std::uint64_t> sums = c.zeros<std::uint64_t>({c.threads});
  const std::size_t share = bytes.size() / sums.size();
  return [=] {
    in_parallel(std::ssize(sums),
                [&](Index i) { sums[i] = read_lines(bytes.subspan(i * share, share)); });
  };
}

void weights_contest(CpuContest& c, const Layer& layer) {
  const auto [type, m, n, k, rounds] = layer;
  const Index row_bytes = k / type_info(type).block_elements * Index(size_of(type));
  const Index bytes = n * row_bytes;
  const Index whole_cycle = (kCycleBytes + bytes - 1) / bytes;
  const Index copies = std::clamp<Index>(kMostMultiplies / (m * n * k), 1, whole_cycle);

  const auto x = c.uniform<float>({m, k});
  const auto y = c.zeros<float>({m, n});
  const auto cycle = c.zeros<std::uint8_t>({copies * bytes});
  fill_weights(cycle.first(kDrawnRows * row_bytes), type, c.random);
  repeat(cycle.first(bytes), kDrawnRows * row_bytes);
  repeat(cycle, bytes);
  std::vector<std::vector<Tensor>> calls;
  calls.reserve(copies);
  for (Index i = 0; i < copies; ++i) {
    calls.push_back({x, view(&cycle[i * bytes], type, {n, k}).transpose(0, 1), y});
  }

  c.effort.seconds = 0.1;
  c.calls = int(copies);
  c.work = double(m == 1 ? bytes : 2 * m * n * k);
  c.rate = m == 1 ? "GB/s" : "GFLOP/s";
  c.accy.time = timed([&c, calls, op = Matmul{.round_to_i8 = rounds}] {
    for (const std::vector<Tensor>& tensors : calls) c.runtime.run(op, tensors);
  });
  const auto add_peer = [&](const char* name, const char* modules, const char* function) {
    const std::string set_up = fmt::format(
        "import runpy\n"
        "make = runpy.run_path(str(root / 'tools/bench/peers/weights.py'))['{}']\n"
        "multiply, kept = make(x, raw, '{}', {}, threads), dict()",
        function, type_info(layer.type).name, copies);
    c.peers.push_back(
        in_python({.name = name,
                   .modules = modules,
                   .arrays = {{"x", x}, {"raw", view(cycle.data(), {layer.n, row_bytes})}},
                   .set_up = set_up,
                   .run = "kept.update(y=multiply())",
                   .ours = y,
                   .result = "kept['y']",
                   .tolerance = 0.03},
                  c.threads));
  };
  add_peer("ggml", "llama_cpp", "ggml");
  if (type == DType::q4_0 || type == DType::q8_0) {
    add_peer("ONNX Runtime", "onnxruntime, onnx", "onnx_runtime");
  }

  if (copies < whole_cycle) {
    static const std::vector<std::uint8_t> kOthers(kCycleBytes, 1);
    const auto evict = reader(c, kOthers);
    c.accy.time = resetting(c.accy.time, evict);
    for (Contender& peer : c.peers) {
      if (peer.time) peer.time = resetting(peer.time, evict);
      peer.slow = m * n * k > 16 * kMostMultiplies;
    }
  } else if (m == 1) {
    c.peers.push_back({.name = "reading", .time = timed(reader(c, cycle)), .apart = true});
  }
}

Problem weights_problem(const Layer& layer) {
  const char* const rows = layer.m == 1 ? "one row" : "many rows";
  const char* const manner = layer.rounds               ? "round_to_i8"
                             : is_quantized(layer.type) ? "quantised"
                                                        : "16-bit";
  return cpu_problem(fmt::format("{}, {}", rows, manner),
                     fmt::format("{} {}x{}x{} {}", type_info(layer.type).name, layer.m, layer.n,
                                 layer.k, layer.rounds ? "rounded" : "exact"),
                     weights_contest, layer);
}

void list_weights(Problems& problems) {
  for (const Index m : {1, 8, 128, 512}) {
    for (const bool rounds : {false, true}) {
      for (const DType type : kTypes) {
        if (rounds && (!is_quantized(type) || m > 8)) continue;
        problems.push_back(weights_problem({type, m, 4096, 4096, rounds}));
        problems.push_back(weights_problem({type, m, 576, 1536, rounds}));
      }
    }
  }
}

Problem draw_weights(Generator& random, int number) {
  const DType type = kTypes[number % std::size(kTypes)];
  const Index m = random() % 2 == 0 ? 1 : log_uniform(random, 2, 256);
  const Index n = 8 * Index{log_uniform(random, 32, 1024)};
  const Index k = 256 * Index{log_uniform(random, 2, 32)};
  return weights_problem({type, m, n, k, is_quantized(type) && random() % 2 == 0});
}

const Registration kWeights({"weights", "rows times GGUF's weights, beside ggml and ONNX Runtime",
                             list_weights, draw_weights});

}  // namespace
}  // namespace accy::bench
