// What the checks of kernels found: one note in the cache for each, and a copy in memory.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cache/store.hpp"
#include "support/process.hpp"

namespace accy {

struct CheckVerdict {
  std::string code;   // a stamp of the machine code that ran
  std::string fault;  // empty if it was right
  // Whether this process has seen that its own code is that code. It is not stored.
  bool confirmed = false;
};

// A subject says what was checked: the kernels' sources, the model of device and the driver. It is
// safe as a file's name.
class CheckVerdicts {
 public:
  explicit CheckVerdicts(const Store& store) : store_(store) {}

  // Looks on disk each time until it finds one, since another process may have made the check.
  std::optional<CheckVerdict> find(const std::string& subject);
  void save(const std::string& subject, const CheckVerdict& verdict);
  void confirm(const std::string& subject);

 private:
  const Store& store_;
  Mutex mutex_;
  std::map<std::string, CheckVerdict> known_;
};

}  // namespace accy
