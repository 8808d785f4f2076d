// How kernels report bad data, such as an index out of range, without anybody waiting for them.
//
// Each context has a log in host memory that its kernels can write. A launch is given the log and
// an owner: its stream and its thread. A kernel that refuses claims a record for that owner, unless
// one is there already. Whoever next waits for the stream, or the thread when it asks, takes the
// record and throws. So a good launch never touches the log, and nothing is kept for a stream.
//
// A graph may be replayed on any stream, so a captured launch is reported by all of the context's.
#pragma once

#include <cstdint>
#include <string_view>

#include "jit/cuda/context.hpp"

namespace accy::jit_cuda {

// Writes the words of a Host, for a launch on the scope's stream.
void describe_host(const StreamScope& scope, const std::string_view& op, std::uint64_t* words);

// Throws a DataError if a kernel of that stream has refused its data.
void report_refusal_to_stream(const StreamScope& scope);

}  // namespace accy::jit_cuda
