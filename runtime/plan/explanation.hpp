// How a call came to run the kernel that it does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/tables/key.hpp"

namespace accy {

enum class SelectedBy { pin, tuned, table, nearest, model, last_resort };
std::string_view to_string(SelectedBy selected_by);

struct Choice {
  std::string kernel = "none";  // "none" if there is nothing to write
  SelectedBy selected_by = SelectedBy::model;
  std::vector<std::string> reasons{};  // what each source said, in the order of choice
};

struct Explanation {
  struct Entry {
    std::string name;
    std::string unfit;
    double predicted_ns = 0;
  };

  std::string call{};
  std::string device{};
  std::string operation{};  // what key.operation is the fingerprint of
  TuningKey key{};
  std::vector<Entry> candidates{};  // those that fit, best first, then the others
  Choice choice{};
  std::vector<Fact> facts{};
  std::vector<std::string> steps{};
  std::size_t workspace_bytes = 0;
};

// A report for people.
std::string to_string(const Explanation& explanation);

}  // namespace accy
