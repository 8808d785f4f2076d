// A Copy from a quantised tensor, which has candidates of its own.
#pragma once

#include "runtime/family.hpp"

namespace accy::copying {

Problem decoding_problem(const Request& request);

}  // namespace accy::copying
