// Compiling all that a workload may need where it is deployed, into the cache and a bundle.
#pragma once

#include <map>

#include "runtime/deployment/cover.hpp"
#include "runtime/deployment/workload.hpp"

namespace accy {

struct PackOptions {
  bool every_size = true;  // and not only those of the workload
  bool all_candidates =
      false;  // for its own sizes: all that fit, not only those that may be chosen
};

// The bundle without its kernels, and what those are compiled from.
struct PackingList {
  struct Needs {
    DeviceInfo device;
    SourceSet sources{};
  };

  Bundle bundle;  // with one line for each distinct call
  std::map<std::string_view, Needs> by_target;
};

PackingList list_kernels(Context& context, const Workload& workload, const PackOptions& options,
                         Progress& progress);
Bundle compile_bundle(Context& context, PackingList list, Progress& progress);

}  // namespace accy
