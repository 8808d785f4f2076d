// What this machine measured for itself: one small JSON note per key.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "runtime/tables/table.hpp"
#include "support/process.hpp"

namespace accy {

struct Timing {
  std::string kernel;
  std::vector<std::uint64_t> samples_ns{};

  std::uint64_t median_ns() const;  // 0 without samples
};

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

struct NearResult {
  std::shared_ptr<const TuningResult> result;
  double distance = 0;
};

// A note's name spells out its key, so listing the folder makes an index, and only the notes that
// are near a key are ever read.
class Results {
 public:
  Results(const Store& store, Log log) : store_(store), log_(std::move(log)) {}

  // Looks on disk each time until it finds one, since another process may have tuned the key.
  std::shared_ptr<const TuningResult> find(const TuningKey& key);
  // That, and the others within the cut-off that were there at the first call or the last refresh.
  std::vector<NearResult> near(const TuningKey& key, std::span<const double> weights);
  // Those that have a result which `near` can find.
  std::set<std::uint64_t> devices();
  // Learns what other processes have added or replaced.
  void refresh();

  void save(const TuningResult& result);
  // The winners of all results, of every device.
  Table winners();

 private:
  struct Slot {
    std::string note{};
    std::shared_ptr<const TuningResult> result{};
    bool read = false;  // so without a result, it is damaged
    bool own = false;   // measured by this runtime, and perhaps not on disk
  };

  std::shared_ptr<const TuningResult> read(const std::string& note) const;

  const Store& store_;
  Log log_;
  std::atomic<bool> listed_ = false;
  Mutex mutex_;
  std::map<TuningKey, Slot> index_;
};

}  // namespace accy
