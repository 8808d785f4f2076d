#include "tools/gpu-kit/bench/bench.hpp"
#include "runtime/tuning/check.hpp"

#include <chrono>

#include "jit/cuda/module.hpp"
#include "jit/steps.hpp"
#include "tools/gpu-kit/bench/peers.hpp"
#include "tools/gpu-kit/common.hpp"

namespace accy::gpu_kit {
namespace {

using Clock = std::chrono::steady_clock;
using Timer = std::function<double()>;

// Takes turns at going first, so that drift in clocks and heat is shared. A missing peer is null.
void interleave(const Timer& accy, const Timer& peer, bool simulated, Row& row) {
  const int fewest = simulated ? 2 : 7;
  const int most = simulated ? 2 : 51;
  const auto enough = Clock::now() + std::chrono::milliseconds(400);
  for (int round = 0; round < fewest || (round < most && Clock::now() < enough); ++round) {
    if (round % 2 == 0) row.ns.push_back(accy());
    if (peer) row.peer_ns.push_back(peer());
    if (round % 2 != 0) row.ns.push_back(accy());
  }
}

// What an output starts as. Ours and the peer's differ, unless a half of each is to stay as it is.
std::uint8_t unwritten(const Workload& workload, std::uint8_t byte) {
  return workload.call.lower ? 0x7f : byte;
}

std::vector<Buffer> new_outputs(const Workload& workload, DeviceData& data, std::uint8_t byte) {
  std::vector<Buffer> outputs;
  for (const Layout& layout : workload.outputs()) {
    data.fill(outputs.emplace_back(empty(layout.dtype, layout.shape, cuda(0))),
              unwritten(workload, byte));
  }
  return outputs;
}

Index flush_bytes(const DeviceInfo& device) {
  return is_simulated(device) ? 4096 : 4 * device.last_level_cache_bytes;
}

}  // namespace

Bench::Bench(std::filesystem::path plugins)
    : plugins_(std::move(plugins)),
      gpu_(*dispatcher_.context().backend(cuda(0))),
      flush_(empty(DType::u8, {flush_bytes(gpu_.info())}, cuda(0))) {}

Bench::Operands Bench::make_operands(const Workload& workload) {
  Operands operands{.buffers = {}, .tensors = {}, .inputs = workload.inputs().size()};
  for (const Layout& layout : workload.signature(device()).layouts()) {
    const Buffer& buffer =
        operands.buffers.emplace_back(empty(layout.dtype, layout.shape, cuda(0)));
    operands.tensors.push_back(layout.at(buffer.data(), cuda(0)));
  }
  for (std::size_t i = 0; i < operands.inputs; ++i) {
    data_.randomize(workload, operands.tensors[i], i + 1);
  }
  clear_outputs(workload, operands);
  return operands;
}

void Bench::clear_outputs(const Workload& workload, const Operands& operands) {
  for (std::size_t i = operands.inputs; i < operands.tensors.size(); ++i) {
    data_.fill(operands.tensors[i], unwritten(workload, 0xff));
  }
}

Index Bench::count_differences(const Workload& workload, const Operands& operands,
                               const std::vector<Buffer>& expected) {
  Index wrong = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    wrong += data_.count_differences(workload, operands.tensors[operands.inputs + i], expected[i]);
  }
  return wrong;
}

// Planning to load takes in what became of a kernel's check.
std::string Bench::chosen_kernel(const Workload& workload) {
  const Choice choice = plan_checked(context(), workload.signature(device()),
                                     Target(context().backend(cuda(0))), {}, Goal::load)
                            .choice;
  return formatted("{} ({})", choice.kernel, to_string(choice.selected_by));
}

bool Bench::compute_on_host(const Workload& workload, const Operands& operands,
                            const std::vector<Buffer>& expected) {
  const Index work =
      std::max(operands.tensors.front().size(), operands.tensors.back().size() * workload.call.k);
  if (work > 1 << 23) return false;
  std::vector<Buffer> buffers;
  std::vector<Tensor> host;
  for (const Tensor& tensor : operands.tensors) {
    host.push_back(buffers.emplace_back(empty(tensor.dtype(), tensor.shape())));
    if (host.size() <= operands.inputs || workload.call.lower) copy(tensor, host.back());
  }
  const OwnedOp op = workload.op();
  context().family(op.view().name).reference(op.view(), host);
  for (std::size_t i = 0; i < expected.size(); ++i) copy(host[operands.inputs + i], expected[i]);
  return true;
}

// The flush also keeps the device busy while the host queues the call.
double Bench::cold_nanoseconds(const std::function<void()>& call) {
  data_.fill(flush_, 0);
  return gpu_.time(Steps([&](Queue&) { call(); }), 1, nullptr);
}

Row Bench::device_time(const Workload& workload) {
  const OwnedOp op = workload.op();
  const Operands operands = make_operands(workload);
  const auto run = [&] { dispatcher_.run(op.view(), operands.tensors, {}); };
  run();
  gpu_.synchronize(nullptr);
  Row row{.kernel = chosen_kernel(workload)};

  kit::Call call = workload.call;
  const std::vector<Buffer> expected = new_outputs(workload, data_, 0x7f);
  for (std::size_t i = 0; i < operands.inputs; ++i) call.in[i] = operands.tensors[i].data();
  for (std::size_t i = 0; i < expected.size(); ++i) call.out[i] = expected[i].data();
  std::unique_ptr<kit::Peer> peer;
  try {
    peer = make_peer(plugins_, call, /*is_optional=*/is_simulated(device()));
    if (peer) peer->run();
    row.peer = peer ? peer->name() : "skipped: none runs on gpusim";
  } catch (const std::runtime_error& error) {
    peer.reset();
    row.peer = formatted("FAILED to start: {}", split(error.what(), '\n').front());
    row.failed = true;
  }

  const Timer peer_timer = [&] { return cold_nanoseconds([&] { peer->run(); }); };
  interleave([&] { return cold_nanoseconds(run); }, peer ? peer_timer : nullptr,
             is_simulated(device()), row);

  // Checked last, so that what one run leaves for the next is covered too.
  if (!peer && !compute_on_host(workload, operands, expected)) {
    row.check = "NOT CHECKED";
    return row;
  }
  clear_outputs(workload, operands);
  run();
  const Index wrong = count_differences(workload, operands, expected);
  const char* judge = peer ? "the peer" : "the host";
  row.failed |= wrong != 0;
  row.check = wrong != 0 ? formatted("FAILED: {} differ from {}", wrong, judge)
                         : formatted("agrees with {}", judge);
  return row;
}

Standings Bench::time_candidates(const Workload& workload, CandidateTimer& timer) {
  const OwnedOp op = workload.op();
  const Operands operands = make_operands(workload);
  std::vector<Buffer> expected;
  const auto verify = [&](const Executable& executable) -> std::string {
    if (expected.empty()) {
      std::vector<Buffer> first = new_outputs(workload, data_, 0x7f);
      std::vector<Tensor> tensors = operands.tensors;
      std::ranges::copy(first, tensors.begin() + operands.inputs);
      executable.run(op.view(), tensors);
      expected = std::move(first);
    }
    clear_outputs(workload, operands);
    executable.run(op.view(), operands.tensors);
    const Index wrong = count_differences(workload, operands, expected);
    return wrong == 0 ? "" : formatted("{} differ from the default's", wrong);
  };
  const auto time = [&](const Executable& executable, int repeats) {
    return executable.time(op.view(), operands.tensors, repeats, nullptr);
  };
  return timer.time(workload.signature(device()), {verify, time});
}

Row Bench::host_time(const Workload& workload) {
  const OwnedOp op = workload.op();
  const Operands operands = make_operands(workload);
  const auto run = [&] { dispatcher_.run(op.view(), operands.tensors, {}); };
  run();

  CUfunction nothing =
      static_cast<const jit_cuda::Module&>(data_.empty_kernel()).entry(scope_).function;
  const auto launch = [&] {
    std::uint64_t word = 0;
    void* arguments = &word;
    jit_cuda::check(scope_.api().launch(nothing, 1, 1, 1, 1, 1, 1, 0, nullptr, &arguments, nullptr),
                    "launch");
  };
  // Few enough that the stream's queue never fills, which would make the host wait for the device.
  const int calls = is_simulated(device()) ? 2 : 64;
  const auto timer = [&](const auto& call) -> Timer {
    return [&] {
      gpu_.synchronize(nullptr);
      const auto start = Clock::now();
      for (int i = 0; i < calls; ++i) call();
      return std::chrono::duration<double, std::nano>(Clock::now() - start).count() / calls;
    };
  };
  Row row{.kernel = chosen_kernel(workload), .peer = "cuLaunchKernel, empty", .check = "-"};
  interleave(timer(run), timer(launch), is_simulated(device()), row);
  gpu_.synchronize(nullptr);
  return row;
}

}  // namespace accy::gpu_kit
