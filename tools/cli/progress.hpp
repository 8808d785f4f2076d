// A bar on standard error, if that is a terminal.
#pragma once

#include "runtime/deployment/workload.hpp"

namespace accy::cli {

class ProgressBar final : public Progress {
 public:
  ProgressBar();
  ~ProgressBar() override { erase(); }

  // From now on, the first SIGINT or SIGTERM interrupts the work, and the second ends the process.
  static void catch_interrupts();

  void expect(std::size_t more_steps) override { total_ += more_steps; }
  void start(std::string_view step) override;
  bool is_interrupted() const override;
  void erase();

 private:
  bool shown_;
  std::size_t started_ = 0;
  std::size_t total_ = 0;
};

}  // namespace accy::cli
