// Workload files: one call on each line, in the words of the command line.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/call/signature.hpp"

namespace accy {

inline constexpr std::uint64_t kMaxWorkloadBytes = std::uint64_t{64} << 20;

// What decides a call's kernels, beside its signature and what is known of tuning.
struct CallOptions {
  std::string kernel{};  // a pin
  bool deterministic = false;
};

// A line, without its end, from which the command line makes the same signature and options.
std::string workload_line(const Signature& signature, const DeviceInfo& device,
                          const CallOptions& options);

// "f32:64x32", or with strides "f32:64x32@1,64".
std::string spec_of(const Layout& layout);

// "--beam-width" for the field beam_width.
std::string flag_for(std::string_view field);

// The alignment that a line implies for an operand if it gives none: its lowest byte is aligned.
int implied_alignment(const Layout& layout, const DeviceInfo& device);

// A file's lines, whatever their ends. Refuses UTF-16, and passes over UTF-8's byte order mark.
std::vector<std::string_view> workload_lines(std::string_view text);

// A line's words, up to any comment, with their quotes and escapes undone.
std::vector<std::string> split_words(std::string_view line);

}  // namespace accy
