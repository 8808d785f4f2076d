// The commands on tables and the cache. They open no device.
#include <algorithm>
#include <functional>

#include "runtime/compile/bundle.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/environment.hpp"
#include "tools/cli/reports.hpp"
#include "tools/cli/table_file.hpp"

namespace accy::cli {
namespace {

// Without a Context, so that a bad table or pin does not stand in the way of upkeep.
struct UserCache {
  Settings settings = read_settings();
  Store store{settings.cache_dir, settings.cache_max, settings.log};

  std::size_t tuning_results() const {
    return std::ranges::count_if(store.note_names(),
                                 [](const std::string& name) { return name.ends_with(".json"); });
  }
};

}  // namespace

void table_show_command(const Arguments& arguments) {
  const std::filesystem::path& path = arguments.files.at(0);
  std::string bytes = as_bad_input([&] { return read_bundle_or_other(path, kMaxTableBytes); });
  if (is_bundle(bytes)) bytes = serialize_table(parse_bundle(bytes, path).table);
  const std::string stamp = table_stamp(bytes);
  print_table(stamp, parse_table(bytes, path), arguments.json);
}

void table_merge_command(const Arguments& arguments) {
  TableFile file(arguments.outputs.at(0));
  Table merged;
  for (const std::filesystem::path& path : arguments.files) {
    Table later = as_bad_input([&] { return read_table_or_bundle(path); });
    later.merge(merged);
    merged = std::move(later);
  }
  print_table_update(file.stage_replacement(merged), arguments.json);
  file.publish();
}

void table_export_command(const Arguments& arguments) {
  const UserCache cache;
  TableFile table(arguments.outputs.at(0));
  print_table_update(table.stage(Results(cache.store, cache.settings.log).winners()),
                     arguments.json);
  table.publish();
}

void cache_info_command(const Arguments& arguments) {
  const UserCache cache;
  print_cache_info(cache.store, cache.settings.cache_max, cache.tuning_results(), arguments.json);
}

void cache_list_command(const Arguments& arguments) {
  std::vector<Store::Entry> entries = UserCache().store.binaries();
  std::ranges::stable_sort(entries, std::greater(), &Store::Entry::last_used);
  print_cache_listing(entries, arguments.json);
}

void cache_verify_command(const Arguments& arguments) {
  const UserCache cache;
  const std::size_t kernels = cache.store.binaries().size();
  const std::vector<std::string> damaged = cache.store.damaged_binaries();
  print_cache_check(kernels, damaged, arguments.json);
  if (!damaged.empty()) {
    fail(ErrorCode::io, "the cache has damaged kernels; each is compiled again at its next use");
  }
}

void cache_clear_command(const Arguments& arguments) {
  const UserCache cache;
  const std::size_t removed = cache.store.clear(arguments.tuning_too);
  print_cache_clearing(removed, cache.tuning_results(), arguments.json);
}

}  // namespace accy::cli
