#include "families/common/cuda_effort.hpp"

#include <numeric>

namespace accy {
namespace {

// A multiprocessor's schedulers. Each issues one warp's instruction in a cycle, and has its own
// share of the pipes.
constexpr int kSchedulers = 4;

double overlapped(const CudaRates& rates, std::initializer_list<double> costs) {
  const double greatest = std::max(costs);
  return greatest + rates.exposed * (std::reduce(costs.begin(), costs.end()) - greatest);
}

double multiplies_per_cycle(const CudaRates& rates, Pipe pipe) {
  switch (pipe) {
    case Pipe::f32: return rates.f32_multiplies;
    case Pipe::f64: return rates.f64_multiplies;
    case Pipe::integer: return rates.integer_instructions;
    case Pipe::mma: return rates.mma_multiplies;
    case Pipe::mma_f64: return rates.mma_f64_multiplies;
    case Pipe::wgmma: return rates.wgmma_multiplies;
  }
  return 1;
}

bool is_tensor_pipe(Pipe pipe) {
  return pipe == Pipe::mma || pipe == Pipe::mma_f64 || pipe == Pipe::wgmma;
}

double memory_ns(const DeviceInfo& device, double bytes, Index blocks) {
  const CudaRates& rates = device.cuda.rates;
  const auto busy = double(std::clamp<Index>(blocks, 1, device.units));
  return bytes / std::min(rates.bus_share * device.memory_gbps,
                          busy * rates.memory_bytes * device.clock_ghz);
}

}  // namespace

double CudaEffort::ns(const DeviceInfo& device) const {
  const CudaRates& rates = device.cuda.rates;
  const bool tensor = is_tensor_pipe(pipe);
  const double issued = instructions + (tensor ? 0 : multiplies / threads);

  // Blocks that share a multiprocessor hide each other's latency, but not their work.
  const double issue = threads * std::max(issued / (kSchedulers * kWarpThreads),
                                          instructions / rates.integer_instructions);
  const double multiplying = multiplies / multiplies_per_cycle(rates, pipe);
  const double busy = overlapped(rates, {issue, multiplying, shared_traffic / rates.shared_bytes,
                                         cache_traffic / rates.cache_bytes});

  // A block alone may have too few warps to keep the pipes full.
  const double working = std::max(issued * rates.instruction_cycles,
                                  tensor ? multiplying * kSchedulers / tensor_warps : 0);
  const double waiting = (1 + round_trips) * rates.round_trip_cycles +
                         exchanges * rates.exchange_cycles + (prefetches ? 0 : working);

  const Index resident = resident_blocks(device, threads, shared_bytes, registers);
  const double rounds = waves(blocks, device.units * std::max<Index>(resident, 1));
  const double memory = memory_ns(device, bytes, blocks);
  const double math =
      cycles_ns(device, std::max(waves(blocks, device.units) * busy, rounds * working));
  const double latency = cycles_ns(device, rounds * waiting);
  return rates.launch_ns + overlapped(rates, {memory, math, latency});
}

double streaming_ns(const DeviceInfo& device, double bytes) {
  return CudaEffort{.blocks = device.units, .bytes = bytes}.ns(device);
}

double fill_ns(const DeviceInfo& device, double bytes) {
  return device.cuda.rates.fill_ns + memory_ns(device, bytes, device.units);
}

Index resident_blocks(const DeviceInfo& device, int threads, Index shared_bytes,
                      int registers_per_thread) {
  const DeviceInfo::Cuda& cuda = device.cuda;
  return std::min<Index>({cuda.blocks_per_unit, cuda.threads_per_unit / threads,
                          cuda.shared_bytes_per_unit / std::max<Index>(shared_bytes, 1),
                          cuda.registers_per_unit / (threads * registers_per_thread)});
}

}  // namespace accy
