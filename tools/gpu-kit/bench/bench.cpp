#include "tools/gpu-kit/bench/bench.hpp"

#include <chrono>
#include <map>

#include "jit/cuda/module.hpp"
#include "jit/steps.hpp"
#include "tools/gpu-kit/bench/peers.hpp"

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

Index flush_bytes(const DeviceInfo& device) {
  return is_simulated(device) ? 4096 : 4 * device.last_level_cache_bytes;
}

}  // namespace

bool is_simulated(const DeviceInfo& device) { return device.name.starts_with("gpusim"); }

Bench::Bench(std::filesystem::path plugins)
    : plugins_(std::move(plugins)),
      gpu_(*dispatcher_.planner().backend(cuda(0))),
      flush_(empty(DType::u8, {flush_bytes(gpu_.info())}, cuda(0))) {}

Bench::Operands Bench::make_operands(const Workload& workload) {
  Operands operands;
  const auto add = [&](DType dtype, const Dims& shape) -> const Tensor& {
    operands.buffers.push_back(empty(dtype, shape, cuda(0)));
    return operands.tensors.emplace_back(operands.buffers.back());
  };
  for (const Dims& shape : workload.input_shapes()) {
    data_.randomize(workload, add(workload.dtype, shape), ++operands.inputs);
  }
  for (const Dims& shape : workload.output_shapes()) {
    const DType dtype = workload.output_type(operands.tensors.size() - operands.inputs);
    data_.fill(add(dtype, shape), unwritten(workload, 0xff));
  }
  return operands;
}

std::string Bench::chosen_kernel(const OwnedOp& op, const Operands& operands) {
  Planner& planner = dispatcher_.planner();
  const Signature signature =
      Signature::of_tensors(planner.family(op.view().name), op.view(), operands.tensors, device());
  const Choice choice = planner.plan(signature, Target(planner.backend(cuda(0))), {}, Goal::explain)
                            .explanation.choice;
  return formatted("{} ({})", choice.kernel, to_string(choice.selected_by));
}

std::string Bench::fastest_kernel(const Workload& workload, const Operands& operands) {
  const OwnedOp op = workload.op();
  const Signature signature = Signature::of_tensors(dispatcher_.planner().family(op.view().name),
                                                    op.view(), operands.tensors, device());
  const Analysis analysis(signature, device());
  std::map<double, std::string> by_time;
  for (const Candidate* candidate : analysis.ranked()) {
    if (candidate->name.find(workload.pinned) == std::string::npos) continue;
    const auto run = [&] {
      dispatcher_.run(op.view(), operands.tensors, {.kernel = candidate->name});
    };
    run();
    if (is_simulated(device())) return candidate->name;
    for (int round = 0; round < 3; ++round) by_time[cold_nanoseconds(run)] = candidate->name;
  }
  return by_time.empty() ? "" : by_time.begin()->second;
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
  dispatcher_.planner().family(op.view().name).reference(op.view(), host);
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
  const std::string pin = workload.pinned.empty() ? "" : fastest_kernel(workload, operands);
  if (pin.empty() && !workload.pinned.empty()) {
    return {.check = formatted("skipped: no {} kernel fits", workload.pinned)};
  }
  const auto run = [&] { dispatcher_.run(op.view(), operands.tensors, {.kernel = pin}); };
  run();
  gpu_.synchronize(nullptr);
  Row row{.kernel = pin.empty() ? chosen_kernel(op, operands) : pin + " (pin)"};

  kit::Call call = workload.call;
  for (std::size_t i = 0; i < operands.inputs; ++i) call.in[i] = operands.tensors[i].data();
  std::vector<Buffer> expected;
  for (const Dims& shape : workload.output_shapes()) {
    const DType dtype = workload.output_type(expected.size());
    data_.fill(expected.emplace_back(empty(dtype, shape, cuda(0))), 0x7f);
    call.out[expected.size() - 1] = expected.back().data();
  }
  std::unique_ptr<kit::Peer> peer;
  try {
    peer = make_peer(plugins_, call);
    peer->run();
    row.peer = peer->name();
  } catch (const std::runtime_error& error) {
    peer.reset();
    row.peer = formatted("skipped: {}", error.what());
  }

  const Timer peer_timer = [&] { return cold_nanoseconds([&] { peer->run(); }); };
  interleave([&] { return cold_nanoseconds(run); }, peer ? peer_timer : nullptr,
             is_simulated(device()), row);

  // Checked last, so that what one run leaves for the next is covered too.
  if (!peer && !compute_on_host(workload, operands, expected)) {
    row.check = "NOT CHECKED";
    return row;
  }
  for (std::size_t i = operands.inputs; i < operands.tensors.size(); ++i) {
    data_.fill(operands.tensors[i], unwritten(workload, 0xff));
  }
  run();
  Index wrong = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    wrong += data_.count_differences(workload, operands.tensors[operands.inputs + i], expected[i]);
  }
  const char* judge = peer ? "the peer" : "the host";
  row.failed = wrong != 0;
  row.check = row.failed ? formatted("FAILED: {} differ from {}", wrong, judge)
                         : formatted("agrees with {}", judge);
  return row;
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
  Row row{.kernel = chosen_kernel(op, operands), .peer = "cuLaunchKernel, empty", .check = "-"};
  interleave(timer(run), timer(launch), is_simulated(device()), row);
  gpu_.synchronize(nullptr);
  return row;
}

}  // namespace accy::gpu_kit
