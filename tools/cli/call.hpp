// OP TENSOR... of the command line, as a call that the runtime can plan and run.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/dispatch/dispatcher.hpp"
#include "runtime/tuning/check.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/cli/input.hpp"

namespace accy::cli {

class OpCall {
 public:
  // Refuses what the op does. Reads the files' headers, and no data.
  explicit OpCall(const Arguments& arguments);

  Context& context() { return dispatcher_->context(); }
  const Target& target() const { return target_; }
  // "cpu", "cuda:0", or the architecture.
  std::string place() const;
  const Signature& signature() const { return signature_; }
  std::span<const Operand> outputs() const {
    return std::span(signature_.operands).subspan(inputs_.size());
  }
  // Whether the op reads an output that was given no initial value.
  bool reads_zeros() const;

  // As the flags say; or with this kernel. To load is to record and tune as the settings say.
  PlannedCall plan(Goal goal) { return plan(goal, arguments_.kernel); }
  PlannedCall plan(Goal goal, const std::string& kernel);
  // Loads the tensors, makes the call as an application would, and waits for it.
  Choice run();

  // Puts all the tensors on the device. Call it once.
  std::span<const Tensor> load_tensors();
  // An output's elements on the host, in row-major order.
  std::shared_ptr<void> fetch_output(std::size_t output);

 private:
  // The operand's reach on the host.
  std::shared_ptr<void> initial_bytes(std::size_t operand);
  std::shared_ptr<void> host_memory(const Layout& layout);
  std::shared_ptr<void> device_memory(const Operand& operand);
  bool is_updated_output(std::size_t operand) const;

  const Arguments& arguments_;
  std::shared_ptr<detail::Dispatcher> dispatcher_;
  std::vector<Input> inputs_;
  std::optional<Input> initial_;
  std::optional<Device> device_;  // none for an architecture
  Target target_;
  Signature signature_;
  std::vector<std::shared_ptr<void>> memory_;
  std::vector<Tensor> tensors_;
};

}  // namespace accy::cli
