// The groups that run on the first GPU, which the GPU kit's script drives.
#include <unistd.h>

#include "jit/backend.hpp"
#include "jit/cuda/module.hpp"
#include "runtime/tuning/times.hpp"
#include "tools/bench/cuda/operands.hpp"
#include "tools/bench/peers/library.hpp"
#include "tools/bench/planning/candidates.hpp"
#include "tools/bench/planning/grids.hpp"

namespace accy::bench {
namespace {

// With its kernels compiled, a problem takes a few seconds at most. One that hangs ends the
// process.
constexpr unsigned kHangSeconds = 45;

// The default kernel of a call.
struct DefaultContest : Contest {
  explicit DefaultContest(const GpuCall& call) : x(call) {
    effort = {.sample_ns = 0, .fewest_rounds = 7, .most_rounds = 51, .seconds = 0.4};
    x.run();
    gpu().synchronize(nullptr);
    const Choice choice = choice_for(x.signature);
    add_note(formatted("{} ({})", choice.kernel, to_string(choice.selected_by)));
  }

  const Operands x;
};

// The device's time from a cold L2. The flush also keeps the device busy while the host queues the
// call.
Timer from_cold(const std::function<void()>& call) {
  return [=](int /*runs*/) {
    session().data.fill(session().flush, 0);
    return gpu().time(Steps([&](Queue&) { call(); }), 1, nullptr);
  };
}

// The driver for a copy, and else the plugin that serves the op. On gpusim that may be missing. The
// toolkit has no attention, so that is held against accy's plainest kernel.
Contender gpu_peer(const Operands& x) {
  if (x.problem.call.op == "attention") {
    std::vector<Tensor> tensors = x.tensors;
    tensors.back() = x.expected[0];
    const auto run = [=, &x] { dispatcher().run(x.op.view(), tensors, {.kernel = "general"}); };
    run();
    return {.name = "accy's general", .time = from_cold(run), .slow = true};
  }
  kit::Call call = x.problem.call;
  for (std::size_t i = 0; i < x.inputs; ++i) call.in[i] = x.peer_inputs[i].data();
  for (std::size_t i = 0; i < x.expected.size(); ++i) call.out[i] = x.expected[i].data();
  if (call.op == "copy") {
    const auto run =
        [=, bytes = x.tensors[0].size() * size_of(x.problem.dtype),
         copy = gpu_kit::driver_function<PFN_cuMemcpyDtoDAsync_v3020>("cuMemcpyDtoDAsync_v2")] {
          jit_cuda::check(copy(CUdeviceptr(call.out[0]), CUdeviceptr(call.in[0]), bytes, nullptr),
                          "copy");
        };
    return {"cuMemcpyDtoD", "", from_cold(run)};
  }
  const char* file = call.multiplies() ? "cublas.so" : "cub.so";
  const Library plugin(file, {file});
  if (!plugin && is_simulated(gpu().info())) return {"skipped on gpusim: its peer"};
  if (!plugin) fail(ErrorCode::unavailable, "there is no {}", file);
  const std::shared_ptr<kit::Peer> peer(ACCY_PEER_FUNCTION(plugin, kit_make_peer)(call));
  peer->run();
  return {peer->name(), "", from_cold([peer] { peer->run(); })};
}

struct DeviceTimeContest : DefaultContest {
  DeviceTimeContest(const GpuCall& call, const Setting& /*setting*/) : DefaultContest(call) {
    std::tie(work, rate) = x.problem.work_and_rate();
    accy.time = from_cold([this] { x.run(); });
    try {
      peers.push_back(gpu_peer(x));
    } catch (const std::runtime_error& error) {
      add_note(formatted("FAILED to start: {}", split(error.what(), '\n').front()));
      failed = true;
    }
  }

  // Checked last, so that what one run leaves for the next is covered too.
  void conclude() override {
    check = "NOT CHECKED";
    if (peers.empty() && !x.expect_from_host()) return;
    x.clear_outputs();
    x.run();
    const Index wrong = x.count_differences();
    const char* judge = peers.empty() ? "the host" : "the peer";
    failed |= wrong != 0;
    check = wrong != 0 ? formatted("FAILED: {} differ from {}", wrong, judge)
                       : formatted("agrees with {}", judge);
  }
};

struct HostTimeContest : DefaultContest {
  HostTimeContest(const GpuCall& call, const Setting& /*setting*/) : DefaultContest(call) {
    // Few enough that the stream's queue never fills, which would make the host wait for the
    // device.
    calls = is_simulated(gpu().info()) ? 2 : 64;
    const auto on_idle_device = [&](const Timer& timer) {
      return resetting([=, this](int) { return timer(calls); }, [] { gpu().synchronize(nullptr); });
    };
    const auto& nothing = static_cast<const jit_cuda::Module&>(session().data.empty_kernel());
    const auto launch = [function = nothing.entry(session().scope).function,
                         &api = session().scope.api()] {
      std::uint64_t word = 0;
      void* arguments = &word;
      jit_cuda::check(api.launch(function, 1, 1, 1, 1, 1, 1, 0, nullptr, &arguments, nullptr),
                      "launch");
    };
    accy.time = on_idle_device(timed([this] { x.run(); }));
    peers.push_back({"cuLaunchKernel, empty", "", on_idle_device(timed(launch))});
  }

  void conclude() override { gpu().synchronize(nullptr); }
};

// The default's result is the standard. `gpu-bench` compares that with the peer's.
Subject subject_of(const GpuCall& call) {
  const auto x = std::make_shared<const Operands>(call);
  const auto verify = [x, is_first = true](const Executable& executable) mutable -> std::string {
    if (std::exchange(is_first, false)) {
      std::vector<Tensor> tensors = x->tensors;
      std::ranges::copy(x->expected, tensors.begin() + x->inputs);
      executable.run(x->op.view(), tensors);
    }
    x->clear_outputs();
    executable.run(x->op.view(), x->tensors);
    const Index wrong = x->count_differences();
    return wrong == 0 ? "" : formatted("{} differ from the default's", wrong);
  };
  return {verify, [x](const Executable& executable, int runs) {
            return executable.time(x->op.view(), x->tensors, runs, nullptr);
          }};
}

// Also adds to times.csv and table.aqt, beside the results. The winners go to no cache, where they
// would change the default of the next problem.
struct RecordingContest : CandidateContest {
  RecordingContest(const Signature& call, Subject subject, const Setting& setting)
      : CandidateContest(gpu_context(), call, gpu_target(), choice_for(call).kernel,
                         std::move(subject)),
        csv(setting.csv) {
    effort = {.sample_ns = 100e3, .most_rounds = 31, .seconds = 0.15};
  }
  RecordingContest(const GpuCall& call, const Setting& setting)
      : RecordingContest(at_device_scale(call).signature(gpu().info()), subject_of(call), setting) {
  }
  RecordingContest(const Signature& call, const Setting& setting)
      : RecordingContest(call, seeded_subject(call, gpu_target()), setting) {}

  void conclude() override {
    if (csv.empty()) return;
    std::vector<Timing> timings;
    timings.reserve(peers.size());
    for (const Contender& peer : peers) {
      timings.push_back({peer.name, {peer.rounds.begin(), peer.rounds.end()}});
    }
    append_times(csv.parent_path() / "times.csv", call_, analysis_.device(), timings);
    if (const std::optional<Record> winner = clear_winner(timings); winner && !disputed_) {
      const std::filesystem::path file = csv.parent_path() / "table.aqt";
      Table table = exists(file) ? read_table(file) : Table();
      table[analysis_.key()] = *winner;
      write_table(file, table);
    }
  }

  std::filesystem::path csv;
};

template <class Kind, class Call>
std::unique_ptr<Contest> set_up_on_gpu(const Call& call, const Setting& setting) {
  const DeviceInfo& device = gpu().info();
  if (!is_simulated(device)) alarm(kHangSeconds);
  session();
  std::unique_ptr<Contest> contest = std::make_unique<Kind>(call, setting);
  contest->machine = device.name;
  contest->simulated = is_simulated(device);
  if (contest->simulated) contest->effort = {.sample_ns = 0, .fewest_rounds = 1, .most_rounds = 1};
  return contest;
}

template <class Kind, auto kCalls>
void list_gpu_calls(Problems& problems) {
  for (const GpuCall& call : kCalls()) {
    const auto compile = [call] {
      const DeviceInfo& device = gpu().info();
      compile_ahead(gpu_context(), at_device_scale(call).signature(device), device,
                    std::is_same_v<Kind, RecordingContest> ? Candidates::all : Candidates::chosen);
    };
    problems.push_back(
        {call.kind, call.name, std::bind_front(set_up_on_gpu<Kind, GpuCall>, call), compile});
  }
}

// A few points of each family's own grids, in f32 and bf16. Every grid has had its first before any
// has its second, so a run that is cut short still covers all families.
void list_spread(Problems& problems) {
  constexpr int kPointsPerGrid = 6;
  constexpr Index kMostSimulatedElements = 20'000;
  std::string workload;
  for (const char* type : {"f32:", "bf16:"}) {
    for (const Family* family : builtin_families()) {
      for (const std::string_view text : split(family->info().grid, '\n')) {
        if (text.empty()) continue;
        workload += replaced(formatted("{} {}\n", family->info().name, text), "f32:", type);
      }
    }
  }
  // The same on every GPU, since a signature holds nothing of one but its useful alignment.
  const DeviceInfo hopper = describe_architecture("sm_90");
  const std::vector<Grid> grids = grids_of(workload);
  Random random(1);
  for (int round = 0; round < kPointsPerGrid; ++round) {
    for (const Grid& grid : grids) {
      // The ends settle a model's rates and its latencies.
      const std::vector<Grid::Point> points = grid.points();
      const Index last = std::ssize(points) - 1;
      const Index pick = round == 0 ? last : round == 1 ? 0 : random.between(0, last);
      const std::optional<Signature> call = signature_at(grid, points[pick], hopper);
      if (!call || std::ranges::count(problems, name_of(*call, hopper), &Problem::name) != 0)
        continue;
      const auto fits = [call] {
        const auto is_small = [](const Operand& each) {
          return each.size() <= kMostSimulatedElements;
        };
        return !is_simulated(gpu().info()) || std::ranges::all_of(call->operands, is_small);
      };
      const auto set_up = [=](const Setting& setting) {
        if (!fits()) fail(ErrorCode::out_of_memory, "too large for gpusim");
        return set_up_on_gpu<RecordingContest>(*call, setting);
      };
      const auto compile = [=] {
        if (fits()) compile_ahead(gpu_context(), *call, gpu().info(), Candidates::all);
      };
      problems.push_back(
          {std::string(call->op.view().name), name_of(*call, hopper), set_up, compile});
    }
  }
}

std::string finish_on_gpu() {
  alarm(0);
  return formatted("\nptx_fallbacks: {}", gpu_context().stats().ptx_fallbacks);
}

constexpr Group on_gpu(const char* name, const char* about, void (*list)(Problems&)) noexcept {
  return {name, about, list, nullptr, /*on_request=*/true, /*threaded=*/false, finish_on_gpu};
}

const Registration kGpuBench(on_gpu("gpu-bench", "default kernels beside cuBLASLt and CUB",
                                    list_gpu_calls<DeviceTimeContest, gpu_calls>));
const Registration kGpuHost(on_gpu("gpu-host",
                                   "the host's time for a warm call, beside a bare launch",
                                   list_gpu_calls<HostTimeContest, tiny_gpu_calls>));
const Registration kGpuTimes(on_gpu("gpu-times", "every candidate of gpu-bench's problems",
                                    list_gpu_calls<RecordingContest, gpu_calls>));
const Registration kGpuSpread(on_gpu("gpu-spread", "every candidate at points of each op's grids",
                                     list_spread));

}  // namespace
}  // namespace accy::bench
