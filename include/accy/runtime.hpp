// Running ops. Every function here may be called from many threads at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "accy/buffer.hpp"
#include "accy/config.hpp"
#include "accy/export.hpp"
#include "accy/op.hpp"
#include "accy/tensor.hpp"

namespace accy {

namespace detail {
class Dispatcher;
class Prepared;
}  // namespace detail

// The caller's scratch memory on the tensors' device, of any alignment and contents.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

struct RunOptions {
  void* stream = nullptr;        // a CUstream; CPU calls ignore it
  Workspace workspace{};         // without one, accy uses its own pool
  std::string_view kernel = "";  // pins a candidate by name
  bool deterministic = false;    // the same bits, whatever the threads, alignment or tuning
};

// Counts since a runtime was made.
struct Stats {
  std::uint64_t compiled = 0;       // kernels compiled
  std::uint64_t cache_hits = 0;     // kernels read from a bundle or the disk cache
  std::uint64_t tuned = 0;          // keys tuned
  std::uint64_t planned = 0;        // plans built; a warm call builds none
  std::uint64_t ptx_fallbacks = 0;  // CUDA kernels loaded as PTX, their cubin being declined
};

// An op compiled for fixed types and layouts. Copies share it, and it may outlive its runtime.
class ACCY_API Plan {
 public:
  // Runs on other data of the prepared types, layouts and device.
  void run(Tensors tensors, const RunOptions& options = {}) const;
  // The key, the candidates, and which was chosen and why, as text for people.
  std::string explain() const;
  // The size of a Workspace that suffices.
  std::size_t workspace_bytes() const;

 private:
  friend class Runtime;
  explicit Plan(std::shared_ptr<const detail::Prepared> prepared)
      : prepared_(std::move(prepared)) {}

  std::shared_ptr<const detail::Prepared> prepared_;
};

// Settings, plans and loaded kernels.
class ACCY_API Runtime {
 public:
  Runtime();
  explicit Runtime(const Config& config);

  // CPU calls return when done. CUDA calls are asynchronous on `options.stream`.
  template <Operation Op>
  void run(const Op& op, Tensors tensors, const RunOptions& options = {}) const {
    run_erased({detail::OpTraits<Op>::name, detail::field_values(op)}, tensors, options);
  }

  // Chooses and compiles now. Reads no data, so pointers may be null.
  template <Operation Op>
  Plan prepare(const Op& op, Tensors tensors, const RunOptions& options = {}) const {
    return prepare_erased({detail::OpTraits<Op>::name, detail::field_values(op)}, tensors, options);
  }

  Buffer empty(DType dtype, const Dims& shape, Device device = cpu()) const {
    return accy::empty(dtype, shape, device);
  }
  void copy(const Tensor& from, const Tensor& to, void* stream = nullptr) const;
  void synchronize(Device device, void* stream = nullptr) const {
    accy::synchronize(device, stream);
  }

  // Loads or compiles, in parallel, all the kernels of a workload or of a bundle's.
  void warm_up(const std::filesystem::path& workload_file) const;

  Stats stats() const;
  // Returns when this runtime has no tuning or background compile under way or waiting.
  void wait_for_tuning() const;

  // For bindings to other languages, which learn the op at run time.
  void run_erased(const detail::OpView& op, Tensors tensors, const RunOptions& options) const;
  Plan prepare_erased(detail::OpView op, Tensors tensors, const RunOptions& options) const;

 private:
  std::shared_ptr<detail::Dispatcher> dispatcher_;
};

namespace detail {
// Made at first use from the environment, and never destroyed.
ACCY_API const Runtime& default_runtime();
}  // namespace detail

template <Operation Op>
void run(const Op& op, Tensors tensors, const RunOptions& options = {}) {
  detail::default_runtime().run(op, tensors, options);
}

template <Operation Op>
Plan prepare(const Op& op, Tensors tensors, const RunOptions& options = {}) {
  return detail::default_runtime().prepare(op, tensors, options);
}

inline void warm_up(const std::filesystem::path& workload_file) {
  detail::default_runtime().warm_up(workload_file);
}

inline Stats stats() { return detail::default_runtime().stats(); }
inline void wait_for_tuning() { detail::default_runtime().wait_for_tuning(); }

// Pins a family's kernel on this thread, in every runtime, for as long as it lives.
class ACCY_API ScopedPin {
 public:
  [[nodiscard]] ScopedPin(std::string_view family, std::string_view kernel);
  ~ScopedPin();
  ScopedPin(const ScopedPin&) = delete;
  ScopedPin& operator=(const ScopedPin&) = delete;
};

}  // namespace accy
