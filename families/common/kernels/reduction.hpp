// The reductions of expressions. Host code includes this too.
#pragma once

namespace accy {

enum class Reduction { sum, mean, min, max };

}  // namespace accy
