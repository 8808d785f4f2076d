#include "tools/bench/peers/onednn.hpp"

#include <fmt/core.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "tools/bench/peers/library.hpp"

namespace accy::bench {
namespace {

// The few values of version 3's C interface that are needed, so that building takes no header.
constexpr int kCpuEngine = 1;
constexpr unsigned kInOrderStream = 1;
constexpr int kF32 = 3;
constexpr int kGeluErf = 0x31;
constexpr int kSourceArgument = 1;
constexpr int kDestinationArgument = 17;
constexpr int kWeightsArgument = 33;
constexpr int kBiasArgument = 41;

struct Argument {
  int role;
  void* memory;
};

const Library& onednn() {
  static const Library library = [] {
    Library opened("oneDNN", {"libdnnl.so.3"});
    if (opened) {
      const int* version = opened.find<const int*()>("dnnl_version")();
      opened.version = fmt::format("{}.{}.{}", version[0], version[1], version[2]);
    }
    return opened;
  }();
  return library;
}

template <class... Arguments>
void call(const std::string& function, Arguments... arguments) {
  const int status = onednn().find<int(Arguments...)>("dnnl_" + function)(arguments...);
  if (status != 0) throw std::runtime_error(fmt::format("dnnl_{} gave {}", function, status));
}

// Makes oneDNN's objects, and destroys them in reverse order.
class Objects {
 public:
  Objects() = default;
  Objects(const Objects&) = delete;
  Objects& operator=(const Objects&) = delete;
  ~Objects() {
    for (; !made_.empty(); made_.pop_back()) {
      onednn().find<int(void*)>("dnnl_" + made_.back().first + "_destroy")(made_.back().second);
    }
  }

  template <class... Arguments>
  void* make(const std::string& kind, const std::string& function, Arguments... arguments) {
    void* object = nullptr;
    call(function, &object, arguments...);
    return made_.emplace_back(kind, object).second;
  }

 private:
  std::vector<std::pair<std::string, void*>> made_;
};

}  // namespace

Contender onednn_matmul(const Tensor& a, const Tensor& b, const Tensor* bias, const Tensor& c,
                        int threads) {
  if (!onednn()) return {onednn().name};
  const auto set_threads = onednn().find<void(int)>("omp_set_num_threads");
  if (set_threads == nullptr) throw std::runtime_error("this oneDNN is not built with OpenMP");
  set_threads(threads);

  const auto objects = std::make_shared<Objects>();
  void* engine = objects->make("engine", "engine_create", kCpuEngine, std::size_t{0});
  void* stream = objects->make("stream", "stream_create", engine, kInOrderStream);
  std::vector<Argument> arguments;
  const auto describe = [&](int role, const Tensor* tensor) -> void* {
    if (tensor == nullptr) return nullptr;
    void* layout = objects->make("memory_desc", "memory_desc_create_with_strides", tensor->rank(),
                                 tensor->shape().data(), kF32, tensor->strides().data());
    arguments.push_back(
        {role, objects->make("memory", "memory_create", layout, engine, tensor->data())});
    return layout;
  };

  void* attributes = objects->make("primitive_attr", "primitive_attr_create");
  if (bias != nullptr) {
    void* post_ops = objects->make("post_ops", "post_ops_create");
    call("post_ops_append_eltwise", post_ops, kGeluErf, 0.0F, 0.0F);
    call("primitive_attr_set_post_ops", attributes, post_ops);
  }
  void* description =
      objects->make("primitive_desc", "matmul_primitive_desc_create", engine,
                    describe(kSourceArgument, &a), describe(kWeightsArgument, &b),
                    describe(kBiasArgument, bias), describe(kDestinationArgument, &c), attributes);
  void* primitive = objects->make("primitive", "primitive_create", description);

  // A CPU stream has finished its work when this returns.
  const auto execute =
      onednn().find<int(void*, void*, int, const Argument*)>("dnnl_primitive_execute");
  return onednn().contender(timed([objects, execute, primitive, stream, arguments] {
    if (execute(primitive, stream, int(arguments.size()), arguments.data()) != 0) {
      throw std::runtime_error("oneDNN's matmul failed");
    }
  }));
}

}  // namespace accy::bench
