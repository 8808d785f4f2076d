// The one thing that the C interface needs of libaccy beyond its public headers.
#pragma once

#include <vector>

#include "accy/export.hpp"
#include "runtime/family.hpp"

namespace accy::detail {

// Every op's name and fields. They are never destroyed.
ACCY_API std::vector<const Family::Info*> describe_ops();

}  // namespace accy::detail
