#pragma once

#include <cstddef>
#include <string_view>

namespace accy::cli {

// A bar on standard error, if that is a terminal. It is gone when this is.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void expect(std::size_t more) { total_ += more; }
  // Counts the step before as done.
  void start(std::string_view step);

 private:
  bool shown_;
  std::size_t started_ = 0;
  std::size_t total_ = 0;
};

}  // namespace accy::cli
