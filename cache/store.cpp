#include "cache/store.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "cache/entry.hpp"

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

template <class Action>
void Store::attempt(const cache::Folder& folder, const Action& action) const try {
  if (!root_) return;
  folder.require_private();
  action();
} catch (const Error& error) {
  if (warned_.exchange(true)) return log_.debug("cache: {}", error.what());
  log_.warn("continuing without the disk cache: {}", error.what());
}

std::optional<std::string> Store::get(const Stamp& stamp) const {
  std::optional<std::string> binary;
  attempt(binaries_, [&] {
    const std::string name = stamp.text();
    const std::string file = cache::entry_file_name(name);
    std::optional<std::string> entry = binaries_.read(file);
    if (!entry) return;
    binary = cache::entry_binary(name, std::move(*entry));
    if (binary) {
      binaries_.touch(file);
    } else {
      log_.info("cache: {} is damaged, and will be made again", name);
    }
  });
  return binary;
}

void Store::put(const Stamp& stamp, std::string_view bytes) const {
  attempt(binaries_, [&] {
    const std::string name = stamp.text();
    const std::string header = cache::entry_header(name, bytes);
    const std::uint64_t size = header.size() + bytes.size();
    if (size <= max_bytes_) {
      binaries_.write(cache::entry_file_name(name), {header, bytes});
    } else {
      log_.info("cache: {} alone is larger than the cap", name);
    }

    // Other processes write here too, so only the folder itself knows its size.
    const std::optional<cache::Folder::TallyChange> change = binaries_.add_to_tally(size);
    // The folder is listed whenever the tally passes a mark. Marks are an eighth of the cap apart,
    // and offset by half of that, so that none lies where eviction stops.
    const auto steps = [step = max_bytes_ / kListingsPerCap + 1](std::uint64_t total) {
      return (total + step / 2) / step;
    };
    if (!change || change->after > max_bytes_) {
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
  const std::uint64_t step = many ? max_bytes_ / kListingsPerCap : 0;
  // The tally rounds up, so a folder that is all but full would be listed again at once.
  if (total > max_bytes_ - step / 16) {
    least_tally = 0;
    std::ranges::sort(entries, {}, [&](const Entry& entry) {
      return std::pair(entry.name == newest, entry.last_used);
    });
    for (const Entry& entry : entries) {
      if (total <= (entry.name == newest ? max_bytes_ : max_bytes_ - step)) break;
      binaries_.remove(cache::entry_file_name(entry.name));
      total -= entry.bytes;
    }
  }
  many ? binaries_.set_tally(std::max(total, least_tally)) : binaries_.remove_tally();
}

std::optional<std::string> Store::read_note(std::string_view name) const {
  // Each new shape asks for a tuning result that is seldom there, so that answer must be quick.
  const std::string path = formatted("{}/{}{}", notes_.path().native(), kNotePrefix, name);
  if (!root_ || (::access(path.c_str(), F_OK) != 0 && errno == ENOENT)) return std::nullopt;
  std::optional<std::string> text;
  attempt(notes_, [&] { text = notes_.read(note_file_name(name)); });
  return text;
}

void Store::write_note(std::string_view name, std::string_view text) const {
  attempt(notes_, [&] { notes_.write(note_file_name(name), {text}); });
}

void Store::remove_note(std::string_view name) const {
  attempt(notes_, [&] { notes_.remove(note_file_name(name)); });
}

std::vector<std::string> Store::note_names() const {
  std::vector<std::string> names;
  attempt(notes_, [&] { names = notes_in(notes_); });
  return names;
}

std::vector<Store::Entry> Store::binaries() const {
  std::vector<Entry> entries;
  if (!root_) return entries;
  for (const cache::Folder::File& file : binaries_.sweep()) {
    if (const auto stamp = cache::entry_stamp(file.name)) {
      entries.push_back({std::string(*stamp), file.bytes, file.modified});
    }
  }
  return entries;
}

std::vector<std::string> Store::damaged_binaries() const {
  std::vector<std::string> names;
  for (const Entry& binary : binaries()) {
    std::optional<std::string> entry = binaries_.read(cache::entry_file_name(binary.name));
    if (entry && !cache::entry_binary(binary.name, std::move(*entry))) {
      names.push_back(binary.name);
    }
  }
  return names;
}

std::size_t Store::clear(bool notes_too) const {
  std::size_t removed = 0;
  for (const Entry& binary : binaries()) {
    removed += binaries_.remove(cache::entry_file_name(binary.name)) ? 1 : 0;
  }
  if (root_) binaries_.remove_tally();
  if (notes_too && root_) {
    for (const std::string& name : notes_in(notes_)) {
      removed += notes_.remove(note_file_name(name)) ? 1 : 0;
    }
  }
  return removed;
}

}  // namespace accy
