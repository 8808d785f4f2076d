#include "runtime/tables/results.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "runtime/tables/nearest.hpp"

namespace accy {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kResultFormat = 1;
constexpr std::string_view kResultSuffix = ".json";

// The key's fields in hexadecimal, with dashes between them.
std::string note_name(const TuningKey& key) {
  std::string name;
  name.reserve(128);
  const auto add = [&](std::uint64_t field, std::size_t width) {
    char digits[16];
    const std::size_t count = std::to_chars(digits, std::end(digits), field, 16).ptr - digits;
    if (!name.empty()) name += '-';
    name.append(std::max(width, count) - count, '0').append(digits, count);
  };
  for (const std::uint64_t fingerprint : {key.device, key.family, key.operation})
    add(fingerprint, 16);
  add(static_cast<std::uint64_t>(key.dtype), 1);
  add(key.family_version, 1);
  for (const std::uint64_t extent : key.extents) add(extent, 1);
  name += kResultSuffix;
  return name;
}

std::optional<TuningKey> key_named_by(std::string_view note) {
  constexpr std::size_t kFixedFields = 5;
  std::vector<std::uint64_t> fields;
  for (const std::string_view text : split(note.substr(0, note.find('.')), '-')) {
    std::from_chars(text.begin(), text.end(), fields.emplace_back(), 16);
  }
  if (fields.size() < kFixedFields || !detail::is_type_code(fields[3])) return std::nullopt;
  const TuningKey key{fields[0],
                      fields[1],
                      fields[2],
                      kAllTypes[fields[3]],
                      static_cast<std::uint32_t>(fields[4]),
                      {fields.begin() + kFixedFields, fields.end()}};
  return note_name(key) == note ? std::optional(key) : std::nullopt;
}

std::uint64_t from_hex(const std::string& text) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  if (text.size() != 16 || std::from_chars(text.data(), end, value, 16).ptr != end) {
    refuse("{} is not a fingerprint", in_quotes(text));
  }
  return value;
}

// Fingerprints are text, since many JSON readers hold numbers in doubles.
std::string to_hex(std::uint64_t fingerprint) { return formatted("{:016x}", fingerprint); }

std::string encode(const TuningResult& result) {
  const TuningKey& key = result.key;
  Json json = {{"format", kResultFormat},
               {"key",
                {{"device", to_hex(key.device)},
                 {"family", to_hex(key.family)},
                 {"operation", to_hex(key.operation)},
                 {"type", to_string(key.dtype)},
                 {"family_version", key.family_version},
                 {"extents", key.extents}}},
               {"device", result.device},
               {"problem", result.problem},
               {"driver", result.conditions.driver},
               {"compiler", result.conditions.compiler},
               {"candidates", to_hex(result.conditions.catalog)},
               {"timings", Json::array()},
               {"rejected", result.rejected},
               {"winner", nullptr}};
  for (const Timing& timing : result.timings) {
    json["timings"].push_back({{"kernel", timing.kernel}, {"samples_ns", timing.samples_ns}});
  }
  if (const auto& winner = result.winner) {
    json["winner"] = {{"kernel", winner->kernel},
                      {"winner_ns", winner->winner_ns},
                      {"runner_up_ns", winner->runner_up_ns},
                      {"samples", winner->samples}};
  }
  // A compiler's log, quoted in `rejected`, need not be valid UTF-8.
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

// Every number of a result is a count, and the library would cast any other to one.
bool admit(int depth, Json::parse_event_t /*event*/, const Json& value) {
  constexpr int kDeepest = 16;
  if (depth > kDeepest) refuse("it is nested too deeply");
  if (value.is_number() && !value.is_number_unsigned()) refuse("{} is not a count", value.dump());
  return true;
}

TuningResult decode_result(const Json& json) {
  if (const int format = json.at("format"); format != kResultFormat) {
    refuse("its format is {}, and this accy reads format {}", format, kResultFormat);
  }
  const Json& key = json.at("key");
  const std::optional<DType> dtype = parse_dtype(key.at("type").get<std::string>());
  if (!dtype || key.at("extents").size() > kMaxExtents) refuse("its key is not valid");
  TuningResult result{
      .key = {from_hex(key.at("device")), from_hex(key.at("family")), from_hex(key.at("operation")),
              *dtype, key.at("family_version"), key.at("extents")},
      .device = json.at("device"),
      .problem = json.at("problem"),
      .conditions = {json.at("driver"), json.at("compiler"), from_hex(json.at("candidates"))},
      .rejected = json.at("rejected")};
  for (const Json& timing : json.at("timings")) {
    result.timings.push_back({timing.at("kernel"), timing.at("samples_ns")});
  }
  if (const Json& winner = json.at("winner"); !winner.is_null()) {
    result.winner = {winner.at("kernel"), winner.at("winner_ns"), winner.at("runner_up_ns"),
                     winner.at("samples")};
    if (result.winner->kernel.empty()) refuse("its winner has no name");
  }
  return result;
}

}  // namespace

std::uint64_t Timing::median_ns() const {
  if (samples_ns.empty()) return 0;
  std::vector<std::uint64_t> sorted = samples_ns;
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

std::shared_ptr<const TuningResult> Results::read(const std::string& note) const {
  const std::optional<std::string> text = store_.read_note(note);
  if (!text) return nullptr;
  try {
    return std::make_shared<const TuningResult>(decode_result(Json::parse(*text, admit)));
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    log_.warn(
        "ignoring the tuning result {} until it is tuned again or the cache is cleared with "
        "--tuning: {}",
        in_quotes(note), error.what());
    return nullptr;
  }
}

void Results::refresh() {
  std::map<TuningKey, Slot> found;
  for (std::string& note : store_.note_names()) {
    if (!note.ends_with(kResultSuffix)) continue;
    if (const std::optional<TuningKey> key = key_named_by(note)) {
      found.insert_or_assign(*key, Slot{std::move(note)});
    } else if (const auto result = read(note)) {
      found.emplace(result->key, Slot{std::move(note), result, true});
    }
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(index_, [](const auto& entry) { return !entry.second.own; });
  index_.merge(found);
  listed_ = true;
}

std::shared_ptr<const TuningResult> Results::find(const TuningKey& key) {
  if (!listed_) refresh();
  std::unique_lock lock(mutex_);
  if (const auto found = index_.find(key); found != index_.end() && found->second.read) {
    return found->second.result;
  }
  lock.unlock();
  std::shared_ptr<const TuningResult> result = read(note_name(key));
  if (result && result->key != key) result = nullptr;
  lock.lock();
  if (!result && !index_.contains(key)) return nullptr;
  Slot& slot = index_[key];
  if (!slot.read) slot = {note_name(key), std::move(result), true};
  return slot.result;
}

std::vector<NearResult> Results::near(const TuningKey& key, std::span<const double> weights) {
  find(key);
  std::vector<std::pair<TuningKey, double>> keys;
  {
    const std::lock_guard lock(mutex_);
    for_each_near(index_, key, weights, [&](const auto& entry, double distance) {
      keys.emplace_back(entry.first, distance);
    });
  }
  std::vector<NearResult> results;
  for (const auto& [other, distance] : keys) {
    if (auto result = find(other)) results.push_back({std::move(result), distance});
  }
  return results;
}

std::set<std::uint64_t> Results::devices() {
  if (!listed_) refresh();
  const std::lock_guard lock(mutex_);
  return devices_in(index_);
}

void Results::save(const TuningResult& result) {
  const std::string note = note_name(result.key);
  Slot slot{note, std::make_shared<const TuningResult>(result), true, true};
  {
    const std::lock_guard lock(mutex_);
    std::swap(index_[result.key], slot);
  }
  if (store_.folder()) store_.write_note(note, encode(result));
  if (!slot.note.empty() && slot.note != note) store_.remove_note(slot.note);
}

Table Results::winners() {
  refresh();
  std::vector<TuningKey> keys;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, slot] : index_) keys.push_back(key);
  }
  Table table;
  for (const TuningKey& key : keys) {
    if (const auto result = find(key); result && result->winner)
      table.emplace(key, *result->winner);
  }
  return table;
}

}  // namespace accy
