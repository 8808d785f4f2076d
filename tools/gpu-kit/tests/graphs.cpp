// The application's side of streams and graphs.
#include <algorithm>
#include <cmath>

#include "accy/accy.hpp"
#include "tools/gpu-kit/tests/tests.hpp"

namespace accy::gpu_kit {
namespace {

using jit_cuda::check;

// What `record` queues on the stream, captured in the strictest mode.
class Graph {
 public:
  Graph(CUstream stream, const std::function<void()>& record) {
    check(begin_(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), "begin a capture");
    CUgraph graph = nullptr;
    try {
      record();
    } catch (...) {
      end_(stream, &graph);
      throw;
    }
    check(end_(stream, &graph), "end the capture");
    check(instantiate_(&executable_, graph, 0), "instantiate the graph");
    check(destroy_graph_(graph), "destroy the graph");
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { destroy_executable_(executable_); }

  void launch(CUstream stream) const { check(launch_(executable_, stream), "launch the graph"); }

 private:
  template <class... Parameters>
  struct Function {
    CUresult operator()(Parameters... arguments) const {
      return driver_function<CUresult (*)(Parameters...)>(symbol)(arguments...);
    }
    const char* symbol;
  };
  static constexpr Function<CUstream, CUstreamCaptureMode> begin_{"cuStreamBeginCapture_v2"};
  static constexpr Function<CUstream, CUgraph*> end_{"cuStreamEndCapture"};
  static constexpr Function<CUgraphExec*, CUgraph, unsigned long long> instantiate_{
      "cuGraphInstantiateWithFlags"};
  static constexpr Function<CUgraphExec, CUstream> launch_{"cuGraphLaunch"};
  static constexpr Function<CUgraph> destroy_graph_{"cuGraphDestroy"};
  static constexpr Function<CUgraphExec> destroy_executable_{"cuGraphExecDestroy"};

  CUgraphExec executable_ = nullptr;
};

class GraphBackend final : public Backend {
 public:
  explicit GraphBackend(std::shared_ptr<Backend> gpu) : gpu_(std::move(gpu)) {}

  void submit(const Work& work, void* stream) override {
    const Graph graph(static_cast<CUstream>(stream), [&] { gpu_->submit(work, stream); });
    graph.launch(static_cast<CUstream>(stream));
    gpu_->synchronize(stream);
  }

  const DeviceInfo& info() const override { return gpu_->info(); }
  std::shared_ptr<const Kernel> load(const std::string& name, std::string product,
                                     void* stream) override {
    return gpu_->load(name, std::move(product), stream);
  }
  double time(const Work& work, int repeats, void* stream) override {
    return gpu_->time(work, repeats, stream);
  }
  void synchronize(void* stream) override { gpu_->synchronize(stream); }
  bool capturing(void* stream) override { return gpu_->capturing(stream); }
  std::shared_ptr<void> allocate(std::size_t bytes) override { return gpu_->allocate(bytes); }
  void* side_stream(void* stream) override { return gpu_->side_stream(stream); }
  void upload(void* device, const void* host, std::size_t bytes, void* stream) override {
    gpu_->upload(device, host, bytes, stream);
  }
  void download(void* host, const void* device, std::size_t bytes, void* stream) override {
    gpu_->download(host, device, bytes, stream);
  }

 private:
  std::shared_ptr<Backend> gpu_;
};

Buffer on_gpu(const std::vector<int>& values) {
  Buffer buffer = empty(DType::i32, {values.size()}, cuda(0));
  copy(view(values.data(), {values.size()}), buffer);
  return buffer;
}

// The process's first kernel is loaded, and its pool is made, during the capture. Each replay must
// find its scratch cleared again.
void capture_a_first_call(Context& /*context*/, Tally& tally) {
  const Application application;
  CUstream stream = application.new_stream(CU_STREAM_DEFAULT);
  std::vector<int> values(30'000);
  const Tensor host = view(values.data(), {values.size()});
  const Buffer x = on_gpu(values);
  const Graph graph(stream, [&] { run(Scan{}, {x, x}, {.stream = stream}); });
  for (int term = 1; term <= 3; ++term) {
    std::ranges::fill(values, term);
    copy(host, x, stream);
    graph.launch(stream);
    copy(x, host, stream);
    int wrong = 0;
    for (int i = 0; i < std::ssize(values); ++i) wrong += values[i] != term * (i + 1) ? 1 : 0;
    tally.add(formatted("replay {}", term),
              wrong == 0 ? "" : formatted("{} sums are wrong", wrong));
  }
}

// With equal keys and the values 0, 1, 2, ..., attention gives the mean of those that are in use.
void replay_with_other_lengths(Context& /*context*/, Tally& tally) {
  constexpr Index kKeys = 2000;
  const Application application;
  CUstream stream = application.new_stream();
  const auto halves = [](std::string_view expression, const Dims& shape) {
    Buffer buffer = empty(DType::f16, shape, cuda(0));
    run(Map{expression}, {buffer});
    return buffer;
  };
  const Buffer q = halves("1", {4, 1, 16});
  const Buffer k = halves("1", {1, kKeys, 16});
  const Buffer v = halves("index(1)", {1, kKeys, 16});
  const Buffer lengths = on_gpu({1});
  const Buffer out = empty(DType::f32, q.shape(), cuda(0));
  const Graph graph(stream, [&] {
    run(Attention{.causal = true, .lengths = true}, {q, k, v, lengths, out}, {.stream = stream});
  });
  for (const int length : {2000, 3, 0, 701}) {
    std::vector<float> means(out.tensor().size());
    copy(view(&length, {1}), lengths, stream);
    graph.launch(stream);
    copy(out, view(means.data(), out.shape()), stream);
    const auto is_right = [&](float mean) {
      return std::abs(mean - std::max(length - 1, 0) / 2.0) < 0.01;
    };
    tally.add(formatted("length {}", length),
              std::ranges::all_of(means, is_right) ? "" : formatted("a mean is {}", means[0]));
  }
}

// The log of refusals is host memory that kernels write, and here it is mapped during the capture.
void report_bad_indices(Context& /*context*/, Tally& tally) {
  const Application application;
  CUstream stream = application.new_stream();
  CUstream other = application.new_stream();
  const Buffer x = on_gpu({10, 20, 30});
  const Buffer indices = on_gpu(std::vector(10'000, 3));
  const Buffer out = empty(DType::i32, indices.shape(), cuda(0));
  const auto gather = [&] { run(Gather{}, {x, indices, out}, {.stream = stream}); };
  const auto report_of = [](CUstream waited) -> std::string {
    try {
      synchronize(cuda(0), waited);
      return "";
    } catch (const detail::DataError& error) {
      return error.what();
    }
  };
  const auto expect_one_report = [&](const std::string& subject, CUstream waited) {
    const std::string report = report_of(waited);
    const bool right =
        report.find("gather failed on the GPU: indices holds 3,") != std::string::npos;
    tally.add(subject,
              right ? report_of(waited) : formatted("the report is {}", in_quotes(report)));
  };

  const Graph graph(stream, gather);
  for (int replay = 1; replay <= 2; ++replay) {
    graph.launch(other);
    expect_one_report(formatted("replay {}", replay), other);
  }
  gather();
  check(jit_cuda::driver().synchronize_stream(stream), "wait");
  tally.add("another stream", report_of(other));
  expect_one_report("its own stream", stream);
}

}  // namespace

CUstream Application::new_stream(CUstream_flags flags) const {
  CUstream stream = nullptr;
  check(scope_.api().create_stream(&stream, flags), "create a stream");
  return stream;
}

std::shared_ptr<Backend> through_graphs(std::shared_ptr<Backend> gpu) {
  return std::make_shared<GraphBackend>(std::move(gpu));
}

std::vector<Test> first_capture_tests() {
  return {{"embedding graphs first call", capture_a_first_call},
          {"embedding graphs every length", replay_with_other_lengths},
          {"embedding bad indices", report_bad_indices}};
}

}  // namespace accy::gpu_kit
