// What a CPU kernel is handed. The kernels' prelude declares the same layout.
#pragma once

#include <cstdint>

namespace accy {

struct CpuHost {
  // Calls body(context, task) once for each task in [0, tasks), and returns when all have. Tasks
  // may run one after another, in any order, so one may wait only for work that a running task has
  // already claimed. Every task runs in the default floating-point mode.
  void (*parallel_for)(const CpuHost* host, std::int64_t tasks,
                       void (*body)(void* context, std::int64_t task), void* context);

  // Set by a kernel that finds its data invalid, before it has written to any output. The launch
  // then throws invalid_argument, with the values in place of the pattern's {}.
  mutable const char* refusal = nullptr;
  mutable std::int64_t refused_values[4] = {};
};

using CpuEntry = void (*)(const void* args, const CpuHost* host);

}  // namespace accy
