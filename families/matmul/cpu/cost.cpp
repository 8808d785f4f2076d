#include "families/matmul/cpu/cost.hpp"

#include "families/matmul/cpu/launch.hpp"

namespace accy::matmul {

double fma_cycles(const Shape& shape) {
  const DeviceInfo& device = shape.device;
  const double fused = device.cpu.vector_bytes / 2.0 / device.f32_flops_per_cycle;
  if (is_floating(shape.sum)) return fused;
  return fused * (shape.sum_bytes() == 8 ? rates::i64_multiply_fmas(device)
                                         : rates::i32_multiply_fmas(device));
}

double finish_cycles(const Shape& shape, Index rows, Index columns, Index lanes) {
  const DeviceInfo& device = shape.device;
  const double vector = rates::finish_vector_cycles(device) +
                        shape.finish_cost() * rates::finish_instruction_cycles(device);
  const double vectors = double(ceil_div(columns, lanes)) * vector * vector_slots(device);
  const Index scattered = has_dense_output(shape) ? std::min<Index>(columns % lanes, 4) : columns;
  const Index mirrored = shape.part == Part::symmetric ? columns : 0;
  const auto singles = double((scattered + 2 * mirrored) * (shape.reads_c ? 2 : 1));
  return double(ceil_div(rows, shape.a.parts())) * (rates::finish_row_cycles(device) + vectors +
                                                    singles * rates::finish_element_cycles(device));
}

double unpack_cycles(const Shape& shape, const Matrix& weights) {
  using enum DType;
  const DType type = weights.dtype;
  const bool has_high_bits = type == q5_0 || type == q5_1 || type == q5_k || type == q6_k;
  return rates::weights_unpack_cycles(shape.device) * (type == mxfp4 ? 4 : has_high_bits ? 2.3 : 1);
}

double decode_cycles(const Shape& shape, const Matrix& weights) {
  return rates::weights_vector_cycles(shape.device) + unpack_cycles(shape, weights) / 3;
}

double pack_cycles(const Shape& shape, const Matrix& factor, Index outers, Index depth,
                   Order target, Index lanes) {
  const DeviceInfo& device = shape.device;
  const Order order = order_of(factor);
  if (is_quantized(factor.dtype)) {
    const auto vectors = double(ceil_div(outers, lanes) * depth);
    if (order == Order::along_depth && target == Order::along_outer && lanes >= 4) {
      return vectors * (rates::pack_weight_cycles(device) + unpack_cycles(shape, factor) / kRun);
    }
    return vectors * decode_cycles(shape, factor) * double(order == target ? 1 : lanes);
  }
  Index in_squares = 0;
  if (order == Order::along_depth && depth >= lanes) in_squares = round_up(outers, lanes);
  if (order == Order::along_outer) {
    const bool moves_back = target == Order::along_depth && outers >= lanes;
    in_squares = moves_back ? round_up(outers, lanes) : outers / lanes * lanes;
  }
  const Index vectors = in_squares * ceil_div(depth, lanes);
  const Index calls = order == Order::along_depth ? in_squares / lanes : ceil_div(depth, lanes);
  const Index single_lines = std::max<Index>(outers - in_squares, 0);
  const double moving =
      order == target ? rates::pack_copy_cycles(device) : rates::pack_transpose_cycles(device);
  const bool parted = factor.form != Form::real && order == Order::along_depth;
  const double converting =
      is_native(shape, factor) && !parted ? 0 : rates::pack_convert_cycles(device);
  const double single_line =
      rates::pack_line_cycles(device) + double(depth) * rates::pack_element_cycles(device);
  return double(vectors) * vector_slots(device) * (moving + converting) +
         double(calls) * rates::pack_call_cycles(device) + double(single_lines) * single_line;
}

bool is_layer(const Shape& shape) {
  const bool has_halves = bytes_of(shape.a.dtype) != bytes_of(shape.b.dtype) &&
                          is_floating(shape.a.dtype) && is_floating(shape.b.dtype) &&
                          shape.sum == DType::f32;
  return shape.has_quantized() || has_halves;
}

double fetch_share(const Shape& shape) {
  const DeviceInfo& device = shape.device;
  if (is_layer(shape)) return rates::layer_fetch_share(device);
  const double bytes = shape.bytes();
  const auto beyond = [&](Index cache_bytes, double usable) {
    return std::clamp(1 - usable * double(cache_bytes) / bytes, 0.0, 1.0);
  };
  return rates::fetch_beyond_l2_share(device) *
             beyond(device.cpu.l2_bytes, rates::fetch_usable_l2_share(device)) +
         rates::fetch_beyond_caches_share(device) *
             beyond(device.last_level_cache_bytes, rates::fetch_usable_last_cache_share(device));
}

double fetch_cycles(const Shape& shape, double bytes) {
  return traffic_ns(shape.device, bytes * fetch_share(shape), 1) * shape.device.clock_ghz;
}

}  // namespace accy::matmul
