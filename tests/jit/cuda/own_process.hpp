#pragma once

#include <map>
#include <string>

namespace accy::test {

// For what a process decides only once, or cannot undo. Start a test with
//
//   if (!in_own_process({{"NAME", "value"}})) return;
//
// The rest of it then runs in a new process with those variables, which must pass, exit with status
// 0 and leave standard error empty unless `may_print`. An empty value unsets a variable.
bool in_own_process(const std::map<std::string, std::string>& variables = {},
                    bool may_print = false);

// The file of each mapping of this process, as one text.
std::string mapped_files();

}  // namespace accy::test
