// Compiling all that a workload may need where it is deployed, into the cache and a bundle.
#pragma once

#include "runtime/deployment/workload.hpp"

namespace accy {

// The bundle has one line for each distinct call. With `all_candidates`, it has every candidate
// that fits, and not only those that may be chosen.
Bundle pack_workload(Context& context, const Workload& workload, bool all_candidates,
                     Progress& progress);

}  // namespace accy
