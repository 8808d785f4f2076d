// Rows times quantised weights that are read in place: kernels/cpu/weights.hpp.
#include "families/matmul/cpu/cost.hpp"
#include "families/matmul/cpu/launch.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

// The instructions that a vector of byte products takes, beside one of 4-bit codes on AVX2.
double byte_dot_work(const Shape& shape) {
  const auto has = [&](const char* feature) { return shape.device.has_feature(feature); };
  if (has("avx512vnni") || has("avxvnni") || has("dotprod")) return 0.7;
  const bool has_pairs = shape.device.family == "x86-64" && shape.device.target != "x86-64";
  if (!has_pairs) return 3;
  // Sums of wider codes leave i16 sooner.
  return shape.b.dtype == DType::q8_0 ? 1.45 : shape.b.dtype == DType::q6_k ? 1.2 : 1;
}

struct InPlaceWeights {
  static constexpr bool kDecodes = true;

  enum class Method { decode, digits, rounded };

  Method method;
  Index rows;  // of a tile

  std::string name() const {
    constexpr const char* kNames[] = {"decode", "digits", "rounded"};
    return formatted("{}_{}", kNames[int(method)], rows);
  }

  // With the quantised factor as b.
  static Shape turned(const Shape& shape) {
    return is_quantized(shape.a.dtype) ? transposed(shape) : shape;
  }

  std::string unfit(const Shape& given) const {
    if (is_quantized(given.a.dtype) == is_quantized(given.b.dtype)) {
      return "needs one quantised factor";
    }
    const Shape shape = turned(given);
    if (shape.k() == 0) return unless_k(shape);
    if (shape.b.column_stride != 1) return "needs the blocks to lie along k";
    if (shape.sum != DType::f32) return "needs sums in f32";
    if (shape.k() > Index{1} << 16) return "needs k of at most 65536";
    if (method == Method::rounded && !shape.rounds) return "needs round_to_i8";
    // The digits' error must be within k * eps.
    return method == Method::digits && shape.k() < 256 ? "needs k of at least 256" : "";
  }

  double predict(const Shape& shape) const { return plan(turned(shape)).ns; }

  Index digits() const { return method == Method::digits ? 3 : 1; }
  // Whether kernels/cpu/digits_along.cpp takes it.
  bool goes_along(const Shape& shape) const {
    return method != Method::decode && rows == 1 && shape.b.dtype == DType::q6_k &&
           shape.k() <= Index{1} << 15;
  }
  const char* source(const Shape& shape) const {
    if (method == Method::decode) return "decode.cpp";
    return goes_along(shape) ? "digits_along.cpp" : "digits.cpp";
  }
  // Of one prepared row.
  Index row_bytes(const Shape& shape) const {
    if (method == Method::decode) return shape.k() * Index{sizeof(float)};
    return shape.k() * (digits() + (goes_along(shape) ? 2 : 1));
  }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = turned(given);
    const Partition cut = plan(shape);
    const bool decodes = method == Method::decode;
    const Order a = shape.a.column_stride == 1 ? Order::along_depth : Order::strided;
    KernelBuilder kernel = cpu_kernel(
        unchained(shape), {source(shape), a, Order::along_depth, lanes_of(shape), {rows}}, cut);
    if (!decodes) kernel.constant("kDigits", digits());
    add_workspace(kernel, program, shape, cut,
                  (decodes ? rows : cut.rows) * row_bytes(shape) / shape.sum_bytes());
    program.steps.emplace_back(kernel.launch());
  }

  // For a run of each lane, but for unpacking it.
  double run_cycles(const Shape& shape, Index block_rows) const {
    const DeviceInfo& device = shape.device;
    if (method == Method::decode) {
      using enum DType;
      const DType type = shape.b.dtype;
      const bool by_pieces = rows == 1 && (type == q4_0 || type == q5_0 || type == q8_0);
      const double vector =
          rates::in_place_weight_cycles(device) + rates::in_place_row_cycles(device) * double(rows);
      return kRun * vector * (by_pieces ? rates::in_place_pieces_share(device) : 1);
    }
    const double dots = rates::digits_dot_cycles(device) * double(digits()) * byte_dot_work(shape);
    const double in_memory = rows > 1 ? rates::digits_row_cycles(device) : 0;
    return double(block_rows) * (dots + in_memory);
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const Index lanes = lanes_of(shape);
    const auto runs = double(shape.k()) / kRun;
    const double preparing =
        (shape.a.column_stride == 1 ? 0 : kRun) +
        rates::weights_prepare_cycles(device) * (method == Method::decode ? 0.2 : double(digits()));
    const auto cycles = [&](Index block_rows, Index columns) {
      const double run = unpack_cycles(shape, shape.b) + run_cycles(shape, block_rows);
      const double tile = runs * run * vector_slots(device) + rates::weights_tile_cycles(device);
      return rates::weights_block_cycles(device) + double(block_rows) * runs * preparing +
             double(ceil_div(columns, lanes)) * tile +
             finish_cycles(shape, block_rows, columns, lanes);
    };
    // The prepared rows stay in L2. Only `decode` has tiles of a fixed height.
    const Index room = std::clamp<Index>(device.cpu.l2_bytes / 2 / row_bytes(shape), 1, rows);
    const bool is_fixed = method == Method::decode;
    return partition(shape, {.row_step = is_fixed ? rows : 1,
                             .column_step = lanes,
                             .most_rows = is_fixed ? rows : room,
                             .cycles = cycles,
                             .exposed = rates::weights_exposed(device)});
  }
};

}  // namespace

void offer_weights(Catalog<Shape>& catalog) {
  using enum InPlaceWeights::Method;
  for (const Index rows : {1, 4, 8}) offer_whole(catalog, InPlaceWeights{decode, rows});
  for (const Index rows : {1, 32}) {
    offer_whole(catalog, InPlaceWeights{digits, rows});
    offer_whole(catalog, InPlaceWeights{rounded, rows});
  }
}

}  // namespace accy::matmul
