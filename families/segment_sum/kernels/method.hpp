// Shared by the host and cpu_segments.cpp.
#pragma once

namespace accy::segments {

// Vectors lie along a segment or across the columns, or single elements are added.
enum class Method { along, across, elements };

}  // namespace accy::segments
