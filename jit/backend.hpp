// The one interface behind which CUDA and the CPU sit. All of it is safe from many threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "accy/device.hpp"
#include "jit/device_info.hpp"
#include "jit/host_call.hpp"
#include "jit/kernel.hpp"

namespace accy {

// Turns source into a binary, which a back end can load. It needs no device.
class Compiler {
 public:
  virtual ~Compiler() = default;

  // Changes when the compiler does, and is learnt without loading it. Throws `unavailable`, with
  // the places tried, if there is none.
  virtual std::string identity() = 0;
  // Everything beside the source that decides the binary for `target`. Loads nothing.
  virtual std::vector<std::string> options(std::string_view target) const = 0;
  // Throws `compile_failed` with the compiler's log.
  virtual std::string compile(const Source& source, std::string_view target) = 0;
  // One form of a binary: "ptx" or "cubin"; "object". Refuses the others.
  virtual std::string extract(std::string_view binary, std::string_view form) const = 0;
};

// A loaded binary. Destroying it unloads CPU code. CUDA code stays while queued work or a graph
// may run it.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Whether the device declined the machine code, and the driver compiled the PTX instead.
  virtual bool fell_back_to_ptx() const { return false; }
  // Of each CUDA thread.
  virtual int registers() const { return 0; }
};

// Ordered work on one stream. Nothing here allocates host memory once warm.
class Queue {
 public:
  virtual void launch(const Kernel& kernel, const Geometry& geometry,
                      std::span<const std::uint64_t> arguments) = 0;
  virtual void fill(void* data, std::uint8_t byte, std::size_t bytes) = 0;
  // Memory from the back end's pool, aligned to kScratchAlignment, with any contents, for the rest
  // of this submission. At most one call per submission.
  virtual void* scratch(std::size_t bytes) = 0;
  // Writes the TensorMap::kWords words by which a kernel knows the tensor at `data`. CUDA only.
  virtual void encode(const TensorMap& map, void* data, std::uint64_t* words);
  // Writes the kCudaHostWords words of a kernel's Host. `op` lasts as long as the process.
  virtual void describe_host(const std::string_view& op, std::uint64_t* words);
  // Calls `function` now, on this thread, so that its work comes next in the queue.
  virtual void call(const HostFunction& function, std::span<const std::uint64_t> words) {
    function({}, words);
  }

 protected:
  ~Queue() = default;
};

inline constexpr std::size_t kScratchAlignment = 256;

// What is submitted: a callback, so that the back end can wrap it in the stream's context or the
// default floating-point mode, and release the scratch however it ends.
class Work {
 public:
  virtual void enqueue(Queue& queue) const = 0;

 protected:
  ~Work() = default;
};

// Work that is a call of function(queue).
template <class Function>
class Steps final : public Work {
 public:
  explicit Steps(Function function) : function_(std::move(function)) {}
  void enqueue(Queue& queue) const override { function_(queue); }

 private:
  Function function_;
};

// One device. `stream` is the caller's CUstream, which the CPU ignores.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& info() const = 0;
  // Whether launches run on as many units as `info` says. A forked child may have lost its threads.
  virtual bool has_all_units() { return true; }

  // `name` is the source's. Legal while `stream` is being captured.
  virtual std::shared_ptr<const Kernel> load(const std::string& name, std::string binary,
                                             void* stream) = 0;
  virtual void submit(const Work& work, void* stream) = 0;
  // Submits one launch that needs no scratch, which a back end may have a quicker way to do.
  virtual void launch(const Kernel& kernel, const Geometry& geometry,
                      std::span<const std::uint64_t> arguments, void* stream);
  // Runs `work` that many times back to back, waits, and returns the device's nanoseconds for one.
  virtual double time(const Work& work, int repeats, void* stream) = 0;
  virtual void synchronize(void* stream) = 0;
  // Throws a DataError, once, if a kernel that has run on `stream` refused its data. Where launches
  // are not asynchronous, they throw it themselves.
  virtual void report_refusal(void* /*stream*/) {}
  // Whether `stream` records a graph, and so must not be waited for.
  virtual bool capturing(void* stream) = 0;

  // Aligned to kScratchAlignment; may outlive the back end; null for no bytes. Throws
  // `out_of_memory`.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  // The same in the context of `stream`, which must outlive it.
  virtual std::shared_ptr<void> allocate_in(void* /*stream*/, std::size_t bytes) {
    return allocate(bytes);
  }
  // Of the device's own memory. Nothing if it uses the host's.
  virtual std::optional<std::size_t> free_bytes(void* /*stream*/) { return std::nullopt; }
  // A stream of accy's own in the context of `stream`, as lasting as that context. It has the least
  // priority, and no other stream waits for it.
  virtual void* side_stream(void* /*stream*/) { return nullptr; }
  // Copy in stream order, and return when the host's side is free to use.
  virtual void upload(void* device, const void* host, std::size_t bytes, void* stream) = 0;
  virtual void download(void* host, const void* device, std::size_t bytes, void* stream) = 0;
};

// Compilers last as long as the process.
Compiler& compiler_for(Device::Kind kind);

// `threads` limits the CPU, 0 meaning what the process may use. Opening the CPU loads no plugin.
// `vendor` becomes DeviceInfo::allows_vendor.
// Throws `unavailable` with the cause, or `invalid_argument` for an index that names no device.
std::shared_ptr<Backend> open_backend(Device device, int threads, bool vendor = false);

// Backend::report_refusal for the kernels that this thread launched, on any device and stream.
void report_refusal_to_thread();

// A typical device of a named architecture, such as "sm_90" or "x86-64-v3". Refuses others.
DeviceInfo describe_architecture(std::string_view name);
// Devices that span those of a typical one's architecture, in units, caches and rates.
std::vector<DeviceInfo> relatives_of(const DeviceInfo& typical);

// The CPU, then each GPU. Never throws.
std::vector<Device> available_devices();

// A library or plugin that a back end opens at run time.
struct Dependency {
  std::string name;
  bool found = false;
  std::string detail;  // its path and version, or why it is missing

  // `find` gives the detail, or throws.
  static Dependency probe(const char* name, std::string (*find)());
};
std::vector<Dependency> dependencies();

}  // namespace accy
