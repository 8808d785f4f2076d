// GGUF's formats by their definitions, for references and seeded data. No kernel shares this code.
#pragma once

#include <cstdint>

#include "accy/dtype.hpp"

namespace accy {

// Weight i of a block, which may hold any bytes.
float weight_of(const std::uint8_t* block, DType dtype, int i);

}  // namespace accy
