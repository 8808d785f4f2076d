#include "tools/bench/cuda/problems.hpp"

#include <algorithm>

#include "accy/accy.hpp"

namespace accy::bench {
namespace {

GpuCall matmul(DType dtype, Index m, Index n, Index k, Index batch = 1) {
  return {formatted("matmul {} {}{}x{}x{}", dtype, batch > 1 ? formatted("{} of ", batch) : "", m,
                    n, k),
          dtype,
          {.op = "matmul", .dtype = to_string(dtype), .batch = batch, .m = m, .n = n, .k = k}};
}

GpuCall layer(DType dtype, DType weights, Index m) {
  GpuCall problem = matmul(dtype, m, 4096, 4096);
  problem.name += formatted(" by {}", weights);
  problem.kind = "matmul by smaller weights";
  problem.weights = weights;
  return problem;
}

// cuBLAS can leave a half untouched only for one matrix of 32 bits or more. A complex one is a
// herk.
GpuCall syrk(DType dtype, Index n, Index k, Index batch = 1) {
  GpuCall problem = matmul(dtype, n, n, k, batch);
  problem.kind = problem.call.op = is_complex(dtype) ? "herk" : "syrk";
  problem.call.lower = part_type(dtype) == DType::f32 && batch == 1;
  problem.name = formatted("{} {} {}{}x{} {}", problem.call.op, dtype,
                           batch > 1 ? formatted("{} of ", batch) : "", n, k,
                           problem.call.lower ? "lower" : "full");
  return problem;
}

GpuCall line(std::string_view op, DType dtype, int log2_size, bool pairs = false) {
  return {formatted("{} {} {}2^{}", op, dtype, pairs ? "pairs " : "", log2_size),
          dtype,
          {.op = op, .dtype = to_string(dtype), .n = Index{1} << log2_size},
          pairs};
}

GpuCall lines(std::string_view op, Index rows, Index columns, int axis) {
  return {formatted("{} f32 {}x{} axis {}", op, rows, columns, axis),
          DType::f32,
          {.op = op, .dtype = "f32", .m = rows, .n = columns, .axis = axis}};
}

GpuCall top(Index k, Index rows, Index length) {
  return {formatted("topk f32 {} of {}x{}", k, rows, length),
          DType::f32,
          {.op = "topk", .dtype = "f32", .m = rows, .n = length, .k = k}};
}

GpuCall attention(DType dtype, Index queries, Index keys, Index features) {
  GpuCall problem = matmul(dtype, queries, keys, features, 32);
  problem.kind = problem.call.op = "attention";
  problem.name = formatted("attention {} 32x{}x{}x{}", dtype, queries, keys, features);
  return problem;
}

}  // namespace

OwnedOp GpuCall::op() const {
  if (call.op == "matmul") return Matmul{.epilogue = call.bias_and_gelu ? "gelu(x + e0)" : ""};
  if (call.op == "syrk") return Syrk{.uplo = call.lower ? Uplo::lower : Uplo::full};
  if (call.op == "herk") return Herk{.uplo = call.lower ? Uplo::lower : Uplo::full};
  if (call.op == "scan") return Scan{.axis = call.axis};
  if (call.op == "sort") return Sort{.axis = call.axis};
  if (call.op == "topk") return TopK{.k = call.k};
  if (call.op == "attention") return Attention{.causal = true};
  return Copy{};
}

std::vector<Layout> GpuCall::inputs() const {
  if (call.squares()) return {Layout::row_major(dtype, {call.batch, call.n, call.k})};
  if (call.op == "topk") return {Layout::row_major(dtype, {call.m, call.n})};
  if (call.op == "attention") {
    const Layout cache = Layout::row_major(dtype, {call.batch / 4, call.n, call.k});
    return {outputs()[0], cache, cache};
  }
  if (call.op != "matmul") return outputs();
  std::vector<Layout> layouts{Layout::row_major(dtype, {call.batch, call.m, call.k}),
                              Layout::row_major(dtype, {call.batch, call.k, call.n})};
  if (call.a_transposed) layouts[0].strides = {call.m * call.k, Index{1}, call.m};
  if (weights) layouts[1] = {*weights, layouts[1].shape, {call.n * call.k, Index{1}, call.k}};
  if (call.bias_and_gelu) layouts.push_back(Layout::row_major(dtype, {call.n}));
  return layouts;
}

std::vector<Layout> GpuCall::outputs() const {
  if (call.multiplies()) return {Layout::row_major(dtype, {call.batch, call.m, call.n})};
  if (call.op == "attention") return {Layout::row_major(dtype, {call.batch, call.m, call.k})};
  if (call.op != "topk")
    return std::vector(pairs ? 2 : 1, Layout::row_major(dtype, {call.m, call.n}));
  return {Layout::row_major(dtype, {call.m, call.k}),
          Layout::row_major(DType::i32, {call.m, call.k})};
}

Signature GpuCall::signature(const DeviceInfo& device) const {
  std::vector<Layout> layouts = inputs();
  std::ranges::move(outputs(), std::back_inserter(layouts));
  return Signature::of_layouts(find_family(builtin_families(), call.op), op().view(), layouts,
                               device);
}

std::pair<double, const char*> GpuCall::work_and_rate() const {
  const auto elements = static_cast<double>(call.batch * call.m * call.n);
  const double multiplies = (is_complex(dtype) ? 4 : 1) * call.k * elements;
  if (call.op == "matmul") return {2e-3 * multiplies, "TFLOP/s"};
  if (call.squares()) return {1e-3 * multiplies, "TFLOP/s"};
  if (call.op == "attention") {
    return {4e-3 * call.k * elements * (1 - (call.m - 1) / (2.0 * call.n)), "TFLOP/s"};
  }
  if (call.op == "sort" || call.op == "topk") return {elements, "G keys/s"};
  return {2 * bytes_of(dtype) * elements, "GB/s"};
}

GpuCall GpuCall::scaled_down() const {
  // Odd sizes stay odd, and aligned ones aligned.
  const auto at_most = [](Index size, Index limit) { return std::min(size, limit + size % 8); };
  GpuCall small = *this;
  small.call.batch = at_most(call.batch, 8);
  small.call.m = at_most(call.m, 40);
  const bool is_product = call.op == "matmul" || call.op == "attention";
  small.call.n = at_most(call.n, is_product ? 72 : call.m > 1 ? 1024 : 20000);
  if (call.squares()) small.call.n = small.call.m;
  // TMA takes no small factors.
  small.call.k = at_most(call.k, dtype == DType::bf16 && call.m >= 2048 ? 2048 : 96);
  if (weights) small.call.k = 512;
  return small;
}

std::vector<GpuCall> gpu_calls() {
  using enum DType;
  // What the memory can do, for the scans to be read against.
  std::vector<GpuCall> all = {line("copy", f32, 28)};

  for (const DType dtype : {bf16, f32}) {
    for (const Index size : {2048, 4096, 8192}) all.push_back(matmul(dtype, size, size, size));
  }
  all.push_back(matmul(f64, 4096, 4096, 4096));
  all.push_back(matmul(bf16, 4096, 4096, 4096));
  all.back().name += " a.T";
  all.back().call.a_transposed = true;
  all.push_back(matmul(bf16, 4096, 4096, 4096));
  all.back().name += " bias gelu";
  all.back().call.bias_and_gelu = true;

  const std::size_t first_irregular = all.size();
  for (const Index m : {1, 16, 128}) all.push_back(matmul(bf16, m, 4096, 4096));
  all.push_back(matmul(bf16, 32, 50257, 768));
  all.push_back(matmul(bf16, 4095, 4097, 4093));
  all.push_back(matmul(bf16, 128, 128, 262144));
  all.push_back(matmul(bf16, 32, 32, 32, 4096));
  for (std::size_t i = first_irregular; i < all.size(); ++i) {
    all[i].kind = "skinny, odd and batched matmul";
  }

  for (const DType weights : {f16, q4_0}) all.push_back(layer(f32, weights, 1));
  for (const Index m : {1, 16, 512}) all.push_back(layer(bf16, q4_k, m));
  all.push_back(layer(bf16, q8_0, 16));

  for (const DType dtype : {bf16, f32}) {
    for (const Index n : {32, 64, 128}) all.push_back(syrk(dtype, n, 256, 4096));
    all.push_back(syrk(dtype, 4096, 4096));
  }

  const std::size_t first_complex = all.size();
  for (const DType dtype : {c64, c128}) all.push_back(matmul(dtype, 2048, 2048, 2048));
  all.push_back(matmul(c64, 8, 4096, 4096));
  all.push_back(syrk(c64, 32, 256, 4096));
  all.push_back(syrk(c64, 2048, 2048));
  for (std::size_t i = first_complex; i < all.size(); ++i) all[i].kind = "complex matmul and herk";

  for (const DType dtype : {i8, f16, i32, f32, i64}) {
    for (const int size : {20, 24, 28}) all.push_back(line("scan", dtype, size));
  }
  for (const int axis : {0, 1}) all.push_back(lines("scan", 4096, 4096, axis));

  for (const int size : {16, 20, 24, 28}) {
    for (const DType dtype : {u32, f32, u64}) all.push_back(line("sort", dtype, size));
    all.push_back(line("sort", u32, size, true));
  }
  all.push_back(lines("sort", 1 << 20, 32, 1));
  all.push_back(lines("sort", 1 << 14, 1024, 1));
  all.push_back(top(50, 64, 50257));
  all.push_back(top(10, 1, 1 << 24));

  all.push_back(attention(bf16, 2048, 2048, 64));
  all.push_back(attention(bf16, 2048, 2048, 128));
  all.push_back(attention(bf16, 1, 32768, 128));
  all.push_back(attention(f32, 1024, 1024, 64));
  return all;
}

std::vector<GpuCall> tiny_gpu_calls() {
  return {line("copy", DType::f32, 8), matmul(DType::f32, 16, 16, 16), line("scan", DType::f32, 16),
          line("sort", DType::f32, 5)};
}

}  // namespace accy::bench
