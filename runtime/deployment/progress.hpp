// How long work on a whole workload tells its caller how far it is, and learns that it should stop.
#pragma once

#include <cstddef>
#include <string_view>

namespace accy {

// This one shows nothing, and never stops the work.
class Progress {
 public:
  virtual ~Progress() = default;

  virtual void expect(std::size_t /*more_steps*/) {}
  // Counts the step before as done.
  virtual void start(std::string_view /*step*/) {}
  // A tuning then ends after the problem in hand.
  virtual bool is_interrupted() const { return false; }
};

}  // namespace accy
