#include "runtime/context.hpp"

namespace accy {

Context::Context(const Config& config, Platform parts)
    : settings(Settings::resolve(config)), platform(std::move(parts)) {
  naming_setting(config.pins ? "Config::pins" : "ACCY_PIN", [&] {
    for (const auto& [name, kernel] : settings.pins) family(name);
  });
  naming_setting(config.bundles.empty() ? "ACCY_BUNDLE" : "Config::bundles", [&] {
    for (const auto& path : settings.bundles) {
      Bundle bundle = read_bundle(path);
      const std::string name = "bundle " + in_quotes(path.native());
      tables.add(name, std::move(bundle.table));
      library.add_bundle(name, bundle);
    }
  });
  naming_setting(config.tables.empty() ? "ACCY_TABLE" : "Config::tables", [&] {
    for (const auto& path : settings.tables) {
      tables.add("table " + in_quotes(path.native()), read_table_or_bundle(path));
    }
  });
}

Stats Context::stats() const {
  return {.compiled = counters.compiled,
          .cache_hits = counters.cache_hits,
          .tuned = counters.tuned,
          .planned = counters.planned,
          .ptx_fallbacks = counters.ptx_fallbacks};
}

}  // namespace accy
