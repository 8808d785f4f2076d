// The group `random`: problems that the other groups draw, to which no kernel or model was fitted.
// Users meet accy on their own shapes, so it ends with the worst of each group.
#pragma once

#include "tools/bench/options.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {

// It has no list of its own.
inline constexpr Group kRandomGroup{.name = "random",
                                    .about = "problems that the other groups draw, and their worst",
                                    .list = nullptr,
                                    .on_request = true};

// A problem's kind is its group's name. Each group's draws depend only on the seed, so a filter
// finds the same problem again. Groups that run on request draw only if a filter names them.
Problems random_problems(const Options& options);

}  // namespace accy::bench
