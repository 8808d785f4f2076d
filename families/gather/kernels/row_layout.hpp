// What the CPU's compaction may assume of a row, in both x and out. Host code includes this too.
#pragma once

namespace accy::gathering {

enum class RowLayout { one_element, contiguous, strided };

}  // namespace accy::gathering
