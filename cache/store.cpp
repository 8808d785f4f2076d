#include "cache/store.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "cache/entry.hpp"
#include "cache/folder.hpp"
#include "cache/tally.hpp"

namespace accy {
namespace {

// Notes have any name and content, so this is what tells them from other files in their folder.
constexpr std::string_view kNotePrefix = "accy-";

// Fewer binaries than this are listed at each write, which keeps the cap exactly.
constexpr std::size_t kManyBinaries = 128;
// More are listed each time that they have grown by this part of the cap, which corrects the tally
// for files that came by other means. Eviction then makes as much room.
constexpr std::uint64_t kListingsPerCap = 8;

std::string note_file_name(std::string_view name) { return formatted("{}{}", kNotePrefix, name); }

std::vector<std::string> notes_in(const cache::Folder& folder) {
  std::vector<std::string> names;
  for (const cache::Folder::File& file : folder.sweep()) {
    if (file.name.starts_with(kNotePrefix)) names.push_back(file.name.substr(kNotePrefix.size()));
  }
  return names;
}

}  // namespace

struct Store::State {
  State(std::optional<std::filesystem::path> folder, std::uint64_t cap, Log logger)
      : root(std::move(folder)),
        binaries(root.value_or(""), "kernels", cache::Folder::Contents::code),
        notes(root.value_or(""), "tuning", cache::Folder::Contents::choices),
        tally(binaries.path()),
        max_bytes(cap),
        log(std::move(logger)) {}

  // Does `action` in a folder that can be trusted. The store's first failure is its one warning.
  template <class Action>
  void attempt(const cache::Folder& folder, const Action& action) {
    if (!root) return;
    try {
      folder.require_private();
      action();
    } catch (const Error& error) {
      if (warned.exchange(true)) {
        log.debug("cache: {}", error.what());
      } else {
        log.warn("continuing without the disk cache: {}", error.what());
      }
    }
  }

  const std::optional<std::filesystem::path> root;
  const cache::Folder binaries;
  const cache::Folder notes;
  const cache::Tally tally;  // of the binaries, if they are many
  const std::uint64_t max_bytes;
  const Log log;
  std::atomic<bool> warned = false;
};

Store::Store(std::optional<std::filesystem::path> folder, std::uint64_t max_bytes, Log log)
    : state_(std::make_unique<State>(std::move(folder), max_bytes, std::move(log))) {}

Store::~Store() = default;

const std::optional<std::filesystem::path>& Store::folder() const { return state_->root; }

std::optional<std::string> Store::get(const Stamp& stamp) const {
  std::optional<std::string> binary;
  state_->attempt(state_->binaries, [&] {
    const std::string name = stamp.text();
    const std::string file = cache::entry_file_name(name);
    std::optional<std::string> entry = state_->binaries.read(file);
    if (!entry) return;
    binary = cache::entry_binary(name, std::move(*entry));
    if (binary) {
      state_->binaries.touch(file);
    } else {
      state_->log.info("cache: {} is damaged, and will be made again", name);
    }
  });
  return binary;
}

void Store::put(const Stamp& stamp, std::string_view bytes) const {
  state_->attempt(state_->binaries, [&] {
    const std::string name = stamp.text();
    const std::string header = cache::entry_header(name, bytes);
    const std::uint64_t size = header.size() + bytes.size();
    const std::uint64_t cap = state_->max_bytes;
    if (size <= cap) {
      state_->binaries.write(cache::entry_file_name(name), {header, bytes});
    } else {
      state_->log.info("cache: {} alone is larger than the cap", name);
    }

    // Other processes write here too, so only the folder itself knows its size.
    const std::optional<cache::Tally::Change> change = state_->tally.add(size);
    // The folder is listed whenever the tally passes a mark. Marks are an eighth of the cap apart,
    // and offset by half of that, so that none lies where eviction stops.
    const auto steps = [step = cap / kListingsPerCap + 1](std::uint64_t total) {
      return (total + step / 2) / step;
    };
    if (!change || change->after > cap) {
      evict(name, 0);
    } else if (steps(change->before) != steps(change->after)) {
      evict(name, change->after);  // a lower tally would pass the same mark again
    }
  });
}

void Store::evict(std::string_view newest, std::uint64_t least_tally) const {
  std::vector<Entry> entries = binaries();
  std::uint64_t total = 0;
  for (const Entry& entry : entries) total += entry.bytes;
  const bool many = entries.size() >= kManyBinaries;
  const std::uint64_t cap = state_->max_bytes;
  const std::uint64_t step = many ? cap / kListingsPerCap : 0;
  // The tally rounds up, so a folder that is all but full would be listed again at once.
  if (total > cap - step / 16) {
    least_tally = 0;
    std::ranges::sort(entries, {}, [&](const Entry& entry) {
      return std::pair(entry.name == newest, entry.last_used);
    });
    for (const Entry& entry : entries) {
      if (total <= (entry.name == newest ? cap : cap - step)) break;
      state_->binaries.remove(cache::entry_file_name(entry.name));
      total -= entry.bytes;
    }
  }
  many ? state_->tally.set(std::max(total, least_tally)) : state_->tally.remove();
}

std::optional<std::string> Store::read_note(std::string_view name) const {
  // Each new shape asks for a tuning result that is seldom there, so that answer must be quick.
  const std::string path = state_->notes.path().native() + '/' + note_file_name(name);
  if (!state_->root || (::access(path.c_str(), F_OK) != 0 && errno == ENOENT)) return std::nullopt;
  std::optional<std::string> text;
  state_->attempt(state_->notes, [&] { text = state_->notes.read(note_file_name(name)); });
  return text;
}

void Store::write_note(std::string_view name, std::string_view text) const {
  state_->attempt(state_->notes, [&] { state_->notes.write(note_file_name(name), {text}); });
}

void Store::remove_note(std::string_view name) const {
  state_->attempt(state_->notes, [&] { state_->notes.remove(note_file_name(name)); });
}

std::vector<std::string> Store::note_names() const {
  std::vector<std::string> names;
  state_->attempt(state_->notes, [&] { names = notes_in(state_->notes); });
  return names;
}

std::vector<Store::Entry> Store::binaries() const {
  std::vector<Entry> entries;
  if (!state_->root) return entries;
  for (const cache::Folder::File& file : state_->binaries.sweep()) {
    if (const auto stamp = cache::entry_stamp(file.name)) {
      entries.push_back({std::string(*stamp), file.bytes, file.modified});
    }
  }
  return entries;
}

std::vector<std::string> Store::damaged_binaries() const {
  std::vector<std::string> names;
  for (const Entry& binary : binaries()) {
    std::optional<std::string> entry = state_->binaries.read(cache::entry_file_name(binary.name));
    if (entry && !cache::entry_binary(binary.name, std::move(*entry))) {
      names.push_back(binary.name);
    }
  }
  return names;
}

std::size_t Store::clear(bool notes_too) const {
  std::size_t removed = 0;
  for (const Entry& binary : binaries()) {
    removed += state_->binaries.remove(cache::entry_file_name(binary.name)) ? 1 : 0;
  }
  if (state_->root) state_->tally.remove();
  if (notes_too && state_->root) {
    for (const std::string& name : notes_in(state_->notes)) {
      removed += state_->notes.remove(note_file_name(name)) ? 1 : 0;
    }
  }
  return removed;
}

}  // namespace accy
