// The words of a call, OP TENSOR... and its flags, on the command line or a line of a workload.
// One list of flags, made from the family's own description, serves both.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/workload/call.hpp"

namespace accy {

struct CallFlag {
  std::string name;        // "--axis"
  std::string value_name;  // "INTEGER"; empty for a switch, whose text is "true" or "false"
  std::string help;
  // Refuses bad text, by the name that it is given.
  std::function<void(CallArguments& call, std::string_view name, std::string_view text)> set;
  std::string default_text{};
  bool repeatable = false;
};

// The op's fields, its updated output and --dtype.
std::vector<CallFlag> op_flags(const Family::Info& info);
// How an application's tensors lie.
std::vector<CallFlag> placement_flags(const Family::Info& info);
// --device, --kernel and --deterministic.
std::vector<CallFlag> choice_flags();
CallFlag grid_flag();

// Gives the call its family, and each field its default.
void start_call(CallArguments& call, const Family& family);

// From the words of a workload's line, of which there is at least one. Refuses a wrong call.
CallArguments parse_call(const std::vector<std::string>& words);

}  // namespace accy
