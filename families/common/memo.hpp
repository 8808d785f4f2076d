// Remembers what a pure function gave, for work that every new shape would otherwise repeat.
//
// It is a hash table whose slots are filled once and never emptied. So it needs no lock, a fork
// cannot catch one held, and static destructors may use it. A key whose slots are all taken, or
// that is very long, is worked out each time, which bounds the memory.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

namespace accy {

template <class Value>
class Memo {
 public:
  // The key spells out all that make() depends on. A failure is not remembered.
  template <class Make>
  Value get(std::string_view key, Make make) {
    const std::size_t hash = std::hash<std::string_view>()(key);
    for (std::size_t probe = 0; probe < kMostProbes && key.size() <= kLongestKey; ++probe) {
      std::atomic<const Entry*>& slot = slots_[(hash + probe) % kSlots];
      const Entry* known = slot.load();
      if (known == nullptr) {
        Value value = make();
        const auto* fresh = new Entry{std::string(key), value};
        if (!slot.compare_exchange_strong(known, fresh)) delete fresh;
        return value;
      }
      if (known->key == key) return known->value;
    }
    return make();
  }

 private:
  static constexpr std::size_t kSlots = 2048;
  static constexpr std::size_t kMostProbes = 16;
  static constexpr std::size_t kLongestKey = 1024;

  struct Entry {
    std::string key;
    Value value;
  };

  std::atomic<const Entry*> slots_[kSlots]{};
};

}  // namespace accy
