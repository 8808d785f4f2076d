#include "accy/runtime.hpp"

#include "runtime/api/ops.hpp"
#include "runtime/deployment/warm_up.hpp"
#include "runtime/dispatch/dispatcher.hpp"
#include "runtime/dispatch/prepared.hpp"
#include "runtime/tuning/online.hpp"
#include "support/cancellation.hpp"
#include "support/float_mode.hpp"
#include "support/log.hpp"
#include "support/stack.hpp"

namespace accy {
namespace {

template <class T>
T& unless_moved_from(const std::shared_ptr<T>& state, std::string_view type) {
  refuse_in_log_sink();
  if (!state) refuse("accy: this {} was moved from", type);
  return *state;
}

}  // namespace

void Plan::run(Tensors tensors, const RunOptions& options) const {
  unless_moved_from(prepared_, "Plan").run(tensors, options);
}

std::string Plan::explain() const {
  const Explanation& explanation = unless_moved_from(prepared_, "Plan").explanation();
  return naming_errors("explain", [&] { return to_string(explanation); });
}

std::size_t Plan::workspace_bytes() const {
  return unless_moved_from(prepared_, "Plan").explanation().workspace_bytes;
}

Runtime::Runtime() : Runtime(Config{}) {}

Runtime::Runtime(const Config& config) try {
  refuse_in_log_sink();
  dispatcher_ = std::make_shared<detail::Dispatcher>(config);
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "accy: the host is out of memory");
}

void Runtime::run_erased(const detail::OpView& op, Tensors tensors,
                         const RunOptions& options) const {
  unless_moved_from(dispatcher_, "Runtime").run(op, tensors, options);
}

Plan Runtime::prepare_erased(detail::OpView op, Tensors tensors, const RunOptions& options) const {
  unless_moved_from(dispatcher_, "Runtime");
  return Plan(detail::Prepared::make(dispatcher_, op, tensors, options));
}

void Runtime::warm_up(const std::filesystem::path& workload_file) const {
  Context& context = unless_moved_from(dispatcher_, "Runtime").context();
  const DefaultFloatMode mode;
  const CancellationDelay uncancelled;
  naming_errors("warm_up", [&] {
    with_stack_room(kCallStackBytes, [&] { accy::warm_up(context, workload_file); });
  });
}

Stats Runtime::stats() const { return unless_moved_from(dispatcher_, "Runtime").context().stats(); }

void Runtime::wait_for_tuning() const {
  accy::wait_for_tuning(unless_moved_from(dispatcher_, "Runtime").context());
}

std::vector<const Family::Info*> detail::describe_ops() {
  std::vector<const Family::Info*> ops;
  for (const Family* family : builtin_families()) ops.push_back(&family->info());
  return ops;
}

const Runtime& detail::default_runtime() {
  // Never destroyed, so the driver is not called at exit.
  constinit static NoDestructor<Runtime> runtime;
  try {
    return runtime.get([] { return Runtime(); });
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "accy: the host is out of memory");
  }
}

}  // namespace accy
