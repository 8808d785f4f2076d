#include "jit/cuda/transient.hpp"

#include <algorithm>

#include "jit/cuda/context.hpp"

namespace accy::jit_cuda {

void TransientModule::track_launch(const StreamScope& scope) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    pinned_ = pinned_ || scope.capturing() || !record_event_after(scope);
  } catch (const std::exception&) {
    pinned_ = true;
  }
}

bool TransientModule::record_event_after(const StreamScope& scope) {
  const Driver& api = scope.api();
  LastLaunch launch{};
  if (api.stream_id(scope.stream(), &launch.stream) != CUDA_SUCCESS) return false;
  const auto known = std::ranges::find(launches_, launch.stream, &LastLaunch::stream);
  if (known != launches_.end()) {
    launch = *known;
  } else {
    const RelaxedCapture relaxed(api);
    is_idle(api);  // streams come and go
    launches_.reserve(launches_.size() + 1);
    if (api.create_event(&launch.event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) return false;
    launches_.push_back(launch);
  }
  return api.record_event(launch.event, scope.stream()) == CUDA_SUCCESS;
}

bool TransientModule::is_idle(const Driver& api) {
  std::erase_if(launches_, [&](const LastLaunch& launch) {
    if (api.query_event(launch.event) != CUDA_SUCCESS) return false;
    api.destroy_event(launch.event);
    return true;
  });
  return launches_.empty();
}

TransientModule::Handle TransientModules::add(CUmodule module) {
  const std::lock_guard lock(mutex_);
  return TransientModule::Handle(&modules_.emplace_back(module));
}

void TransientModules::unload_unused(const StreamScope& scope) {
  if (!can_release() || scope.capturing()) return;
  const RelaxedCapture relaxed(scope.api());
  const std::lock_guard lock(mutex_);
  // Nothing else touches a module once it has been released.
  modules_.remove_if([&](TransientModule& module) {
    if (!module.released_) return false;
    if (module.pinned_) return true;
    return module.is_idle(scope.api()) && scope.api().unload_module(module.module_) == CUDA_SUCCESS;
  });
}

}  // namespace accy::jit_cuda
