// What planning ends in, and all that a warm call uses.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "accy/runtime.hpp"
#include "runtime/plan/planner.hpp"

namespace accy {

// The size of a caller's workspace, which may be misaligned, for that much scratch.
inline std::size_t workspace_bytes_for(Index scratch_bytes) {
  return scratch_bytes == 0 ? 0 : scratch_bytes + kScratchAlignment - 1;
}

// A program with its kernels loaded. Running it binds addresses and scalars, and allocates nothing.
class Executable {
 public:
  // The call's kernels are loaded. Its inner calls' steps are spliced in among its own.
  Executable(const PlannedCall& call, const Target& target);

  // The op and the tensors must have the signature.
  void run(OpView op, std::span<const Tensor> tensors, void* stream = nullptr,
           Workspace workspace = {}) const;
  // The same, for tensors known to pass the signature's checks of each one's address.
  void run_checked(const OpView& op, std::span<const Tensor> tensors, void* stream,
                   const Workspace& workspace) const;
  // The device's nanoseconds for one of that many runs.
  double time(OpView op, std::span<const Tensor> tensors, int repeats, void* stream) const;

  // From now on, the pool stands in for a workspace that is too small.
  void excuse_small_workspaces() { excuses_small_workspaces_ = true; }

  const Signature& signature() const { return *signature_; }
  // Without its reasons.
  const Choice& choice() const { return choice_; }
  std::size_t workspace_bytes() const { return workspace_bytes_for(scratch_bytes_); }

 private:
  struct LoadedLaunch {
    struct BufferWord {
      std::size_t word;
      BufferRef buffer;
    };
    struct ScalarWord {
      std::size_t word;
      std::size_t field;
      DType dtype;
    };
    struct MapWords {
      std::size_t word;
      TensorMapRef map;
    };

    std::shared_ptr<const Kernel> kernel{};  // without one, `function` is called
    Geometry geometry{};
    std::vector<std::uint64_t> words{};  // the constant ones are final; some padding follows
    std::size_t word_count = 0;
    std::vector<BufferWord> buffers{};
    std::vector<ScalarWord> scalars{};
    std::vector<MapWords> maps{};
    std::optional<std::size_t> host_word{};
    HostFunction function{};
  };

  void link(const Program& program, const Kernels& kernels);
  // Writes a launch's arguments, but for its tensor maps and its Host.
  void bind(const LoadedLaunch& launch, const OpView& op, std::span<const Tensor> tensors,
            void* scratch, std::uint64_t* words) const;
  // Without `scratch`, takes the queue's.
  void enqueue(Queue& queue, const OpView& op, std::span<const Tensor> tensors,
               void* scratch) const;
  void run_steps(const OpView& op, std::span<const Tensor> tensors, void* stream,
                 const Workspace& workspace) const;
  void* checked_scratch(Workspace workspace, std::span<const Tensor> tensors) const;

  std::shared_ptr<const Signature> signature_;
  Choice choice_;
  std::shared_ptr<Backend> backend_;
  std::vector<std::variant<LoadedLaunch, Fill, Repeat, EndRepeat>> steps_;
  Index scratch_bytes_;
  bool is_plain_launch_ = false;  // one kernel, and nothing else to do
  bool excuses_small_workspaces_ = false;
};

// Makes the program's ScalarRefs constants, with their values in `op`.
void freeze_scalars(Program& program, const Family& family, OpView op);

}  // namespace accy
