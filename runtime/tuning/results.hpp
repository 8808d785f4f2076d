// What this machine measured for itself: one small JSON note per key.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "runtime/tuning/table.hpp"
#include "runtime/tuning/timing.hpp"

namespace accy {

// A result is current while all of these are as they were.
struct Conditions {
  std::string driver;
  std::string compiler;
  std::uint64_t catalog = 0;

  bool operator==(const Conditions&) const = default;
};

struct TuningResult {
  TuningKey key{};
  std::string device{};   // its name, for people
  std::string problem{};  // likewise
  Conditions conditions{};
  std::vector<Timing> timings{};
  // Kernels that were wrong or failed, and how. Only a pin chooses one again.
  std::map<std::string, std::string> rejected{};
  std::optional<Record> winner{};  // none after a tie
};

class Results {
 public:
  Results(const Store& store, Log log) : store_(store), log_(std::move(log)) {}

  // Looks on disk each time until it finds one, since another process may have tuned the key.
  std::optional<TuningResult> find(const TuningKey& key);
  void save(const TuningResult& result);
  // The winners of all results on disk, of every device.
  Table winners() const;

 private:
  std::optional<TuningResult> read(const std::string& note) const;

  const Store& store_;
  Log log_;
  std::mutex mutex_;
  std::map<TuningKey, TuningResult> known_;
};

}  // namespace accy
