#include "runtime/tuning/results.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

namespace accy {
namespace {

using Json = nlohmann::json;

constexpr int kResultFormat = 1;
constexpr std::string_view kResultSuffix = ".json";

std::string note_name(const TuningKey& key) {
  return formatted("{:016x}{}", key.fingerprint(), kResultSuffix);
}

// Fingerprints are text, since many JSON readers hold numbers in doubles.
std::string hex(std::uint64_t value) { return formatted("{:016x}", value); }

std::uint64_t from_hex(const std::string& text) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  if (text.size() != 16 || std::from_chars(text.data(), end, value, 16).ptr != end) {
    refuse("{} is not a fingerprint", in_quotes(text));
  }
  return value;
}

Json encode(const TuningResult& result) {
  const TuningKey& key = result.key;
  Json json = {{"format", kResultFormat},
               {"key",
                {{"device", hex(key.device)},
                 {"family", hex(key.family)},
                 {"operation", hex(key.operation)},
                 {"type", to_string(key.dtype)},
                 {"family_version", key.family_version},
                 {"extents", key.extents}}},
               {"device", result.device},
               {"problem", result.problem},
               {"driver", result.conditions.driver},
               {"compiler", result.conditions.compiler},
               {"candidates", hex(result.conditions.catalog)},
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
  return json;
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

std::optional<TuningResult> Results::read(const std::string& note) const {
  const std::optional<std::string> text = store_.read_note(note);
  if (!text) return std::nullopt;
  try {
    return decode_result(Json::parse(*text));
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    log_.warn("ignoring the tuning result {}: {}", in_quotes(note), error.what());
    return std::nullopt;
  }
}

std::optional<TuningResult> Results::find(const TuningKey& key) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
  }
  std::optional<TuningResult> result = read(note_name(key));
  if (!result || result->key != key) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return known_.emplace(key, std::move(*result)).first->second;
}

void Results::save(const TuningResult& result) {
  {
    const std::lock_guard lock(mutex_);
    known_.insert_or_assign(result.key, result);
  }
  // A compiler's log, quoted in `rejected`, need not be valid UTF-8.
  const std::string text = encode(result).dump(-1, ' ', false, Json::error_handler_t::replace);
  store_.write_note(note_name(result.key), text + '\n');
}

Table Results::winners() const {
  Table table;
  for (const std::string& note : store_.note_names()) {
    if (!note.ends_with(kResultSuffix)) continue;
    const std::optional<TuningResult> result = read(note);
    if (result && result->winner) table.insert_or_assign(result->key, *result->winner);
  }
  return table;
}

}  // namespace accy
