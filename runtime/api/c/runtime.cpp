// Runtimes, calls and plans.
#include "accy/runtime.hpp"

#include <optional>
#include <string>

#include "runtime/api/c/op.hpp"
#include "runtime/api/c/structs.hpp"
#include "runtime/api/c/tensors.hpp"

struct accy_runtime {
  accy::Runtime runtime;
};

struct accy_plan {
  accy::Plan plan;
  std::string explanation = plan.explain();
};

namespace accy::c {
namespace {

const Runtime& or_default(const accy_runtime* given) {
  return given != nullptr ? given->runtime : detail::default_runtime();
}

// A setting's values are numbered from 1, which leaves 0 for "unset".
static_assert(ACCY_TUNE_BLOCKING == 1 + static_cast<int>(Tune::blocking));
static_assert(ACCY_LOG_OFF == 1 + static_cast<int>(LogLevel::off));

template <class T>
std::optional<T> to_setting(std::int64_t value, std::int32_t last, std::string_view name) {
  if (value == 0) return std::nullopt;
  if (value < 0 || value > last) {
    refuse("{} in config is {}, which is none of its constants", name, value);
  }
  return static_cast<T>(value - 1);
}

template <class T>
std::optional<T> unless_zero(T value) {
  return value != T{} ? std::optional(value) : std::nullopt;
}

std::vector<std::filesystem::path> to_paths(const char* const* list) {
  std::vector<std::filesystem::path> paths;
  for (; list != nullptr && *list != nullptr; ++list) paths.emplace_back(*list);
  return paths;
}

Config to_config(const accy_config& given) {
  Config config{.cache_dir = unless_zero(given.cache_dir),
                .cache_max = unless_zero(given.cache_max),
                .tune = to_setting<Tune>(given.tune, ACCY_TUNE_BLOCKING, "tune"),
                .tune_budget = unless_zero(given.tune_budget),
                .tables = to_paths(given.tables),
                .bundles = to_paths(given.bundles),
                .jit = to_setting<bool>(given.jit, ACCY_ON, "jit"),
                .pins = unless_zero(given.pins),
                .record = unless_zero(given.record),
                .deterministic = to_setting<bool>(given.deterministic, ACCY_ON, "deterministic"),
                .threads = unless_zero(given.threads),
                .log_level = to_setting<LogLevel>(given.log_level, ACCY_LOG_OFF, "log_level"),
                .vendor = to_setting<bool>(given.vendor, ACCY_ON, "vendor"),
                .background_compile =
                    to_setting<bool>(given.background_compile, ACCY_ON, "background_compile")};
  if (given.log_sink != nullptr) {
    config.log_sink = [sink = given.log_sink, context = given.log_context](LogLevel level,
                                                                           std::string_view text) {
      sink(context, 1 + static_cast<int>(level), std::string(text).c_str());
    };
  }
  return config;
}

RunOptions to_options(const accy_run_options* given) {
  const accy_run_options options = read_optional_struct(given, "options");
  if (const std::uint64_t unknown = options.flags & ~std::uint64_t{ACCY_RUN_DETERMINISTIC}) {
    fail(ErrorCode::unsupported, "the flags {:#x} are unknown to accy {}", unknown, ACCY_VERSION);
  }
  return {.stream = options.stream,
          .workspace = {options.workspace, options.workspace_bytes},
          .kernel = options.kernel != nullptr ? options.kernel : "",
          .deterministic = (options.flags & ACCY_RUN_DETERMINISTIC) != 0};
}

}  // namespace
}  // namespace accy::c

using namespace accy;
using namespace accy::c;

const char* accy_version(void) { return ACCY_VERSION; }

accy_status accy_runtime_create(const accy_config* config, accy_runtime** runtime) {
  return guarded(__func__, [&] {
    create(runtime, "runtime", [&] {
      return accy_runtime{Runtime(to_config(read_optional_struct(config, "config")))};
    });
  });
}

void accy_runtime_destroy(accy_runtime* runtime) { delete runtime; }

accy_status accy_get_stats(const accy_runtime* runtime, accy_stats* stats) {
  return guarded(__func__, [&] {
    const Stats counts = or_default(runtime).stats();
    write_struct(stats, "stats",
                 {.struct_size = 0,
                  .compiled = counts.compiled,
                  .cache_hits = counts.cache_hits,
                  .tuned = counts.tuned,
                  .planned = counts.planned,
                  .ptx_fallbacks = counts.ptx_fallbacks});
  });
}

accy_status accy_wait_for_tuning(const accy_runtime* runtime) {
  return guarded(__func__, [&] { or_default(runtime).wait_for_tuning(); });
}

accy_status accy_warm_up(const accy_runtime* runtime, const char* workload_file) {
  return guarded(__func__,
                 [&] { or_default(runtime).warm_up(required(workload_file, "workload_file")); });
}

accy_status accy_run(const accy_runtime* runtime, const accy_op* op, const accy_tensor* tensors,
                     size_t count, const accy_run_options* options) {
  return guarded(__func__, [&] {
    const TensorList list(tensors, count, "tensors");
    or_default(runtime).run_erased(required(op, "op")->view(), list.tensors(), to_options(options));
  });
}

accy_status accy_prepare(const accy_runtime* runtime, const accy_op* op, const accy_tensor* tensors,
                         size_t count, const accy_run_options* options, accy_plan** plan) {
  return guarded(__func__, [&] {
    create(plan, "plan", [&] {
      const TensorList list(tensors, count, "tensors");
      return accy_plan{or_default(runtime).prepare_erased(required(op, "op")->view(),
                                                          list.tensors(), to_options(options))};
    });
  });
}

void accy_plan_destroy(accy_plan* plan) { delete plan; }

accy_status accy_plan_run(const accy_plan* plan, const accy_tensor* tensors, size_t count,
                          const accy_run_options* options) {
  return guarded(__func__, [&] {
    const TensorList list(tensors, count, "tensors");
    required(plan, "plan")->plan.run(list.tensors(), to_options(options));
  });
}

accy_status accy_plan_workspace_bytes(const accy_plan* plan, size_t* bytes) {
  return guarded(__func__, [&] {
    *required(bytes, "bytes") = required(plan, "plan")->plan.workspace_bytes();
  });
}

accy_status accy_plan_explain(const accy_plan* plan, const char** text) {
  return guarded(__func__,
                 [&] { *required(text, "text") = required(plan, "plan")->explanation.c_str(); });
}

accy_status accy_copy(const accy_runtime* runtime, const accy_tensor* from, const accy_tensor* to,
                      void* stream) {
  return guarded(__func__, [&] {
    const Tensor source = to_tensor(from, "from");
    const Tensor destination = to_tensor(to, "to");
    // The free function makes the default runtime only if it needs a kernel.
    if (runtime == nullptr) return copy(source, destination, stream);
    runtime->runtime.copy(source, destination, stream);
  });
}
