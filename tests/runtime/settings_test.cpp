#include "runtime/base/settings.hpp"

#include <cstdlib>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

// Sets a variable, or unsets it, for a scope.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    set(value);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { set(before_ ? before_->c_str() : nullptr); }

 private:
  void set(const char* value) const {
    value != nullptr ? setenv(name_, value, 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> before_;
};

Settings with_variable(const char* name, const char* value, const Config& config = {}) {
  const Variable variable(name, value);
  return Settings::resolve(config);
}

TEST(Settings, AFieldComesBeforeItsVariableAndThatBeforeTheDefault) {
  EXPECT_EQ(with_variable("ACCY_THREADS", "3", {.threads = 5}).threads, 5);
  EXPECT_EQ(with_variable("ACCY_THREADS", "3").threads, 3);
  EXPECT_EQ(with_variable("ACCY_CACHE_MAX", "").cache_max, 1 << 30);
  EXPECT_TRUE(with_variable("ACCY_JIT", "off", {.jit = true}).jit);
}

TEST(Settings, TwoFieldsShareTheVariableForCompiling) {
  const auto mode = [](const char* value, const Config& config) {
    const Settings settings = with_variable("ACCY_JIT", value, config);
    return std::pair(settings.jit, settings.background_compile);
  };
  EXPECT_EQ(mode("Background", {}), std::pair(true, true));
  EXPECT_EQ(mode("background", {.jit = true}), std::pair(true, true));
  EXPECT_EQ(mode("background", {.jit = false}), std::pair(false, false));
  EXPECT_EQ(mode("background", {.background_compile = false}), std::pair(true, false));
  EXPECT_EQ(mode("", {.background_compile = true}), std::pair(true, true));
  EXPECT_EQ(mode("off", {.background_compile = true}), std::pair(false, false));
}

TEST(Settings, TakeValuesAsPeopleTypeThem) {
  EXPECT_EQ(with_variable("ACCY_TUNE", " Blocking\r").tune, Tune::blocking);
  EXPECT_EQ(with_variable("ACCY_TUNE_BUDGET", "0.25").tune_budget, 0.25);
  EXPECT_TRUE(with_variable("ACCY_DETERMINISTIC", "ON").deterministic);
  EXPECT_EQ(with_variable("ACCY_CACHE_MAX", "500M").cache_max, 500 << 20);
  EXPECT_EQ(with_variable("ACCY_CACHE_MAX", "1.5 kib").cache_max, 1536);
  EXPECT_EQ(with_variable("ACCY_CACHE_MAX", "77").cache_max, 77);
  EXPECT_EQ(with_variable("ACCY_CACHE_DIR", "OFF").cache_dir, std::nullopt);
  EXPECT_THAT(with_variable("ACCY_TABLE", "a.aqt::/b.aqt:").tables,
              testing::ElementsAre("a.aqt", "/b.aqt"));
  EXPECT_THAT(with_variable("ACCY_BUNDLE", "a:b").bundles, testing::ElementsAre("a", "b"));
  EXPECT_EQ(with_variable("ACCY_RECORD", "w").record, std::filesystem::current_path() / "w");
  EXPECT_EQ(with_variable("ACCY_PIN", "scan=a, Sort = b,").pins.at("sort"), "b");
}

TEST(Settings, ABadValueIsNamed) {
  const std::pair<const char*, const char*> bad[] = {
      {"ACCY_TUNE", "always"},         {"ACCY_TUNE_BUDGET", "-1"},    {"ACCY_TUNE_BUDGET", "nan"},
      {"ACCY_TUNE_BUDGET", "1s"},      {"ACCY_CACHE_MAX", "5X"},      {"ACCY_CACHE_MAX", "-5M"},
      {"ACCY_CACHE_MAX", "99999999T"}, {"ACCY_JIT", "maybe"},         {"ACCY_THREADS", "0"},
      {"ACCY_THREADS", "2.5"},         {"ACCY_LOG", "loud"},          {"ACCY_PIN", "scan"},
      {"ACCY_PIN", "scan="},           {"ACCY_PIN", "scan=a,scan=b"}, {"ACCY_DETERMINISTIC", "2"}};
  for (const auto& setting : bad) {
    expect_refusal([&] { with_variable(setting.first, setting.second); },
                   {setting.first, setting.second});
  }
  expect_refusal([] { Settings::resolve({.threads = -1}); }, {"Config::threads"});
}

TEST(Settings, TheCacheFollowsXdgThenHomeThenStaysInMemory) {
  const Variable own("ACCY_CACHE_DIR", nullptr);
  const Variable home("HOME", "/home/user");
  EXPECT_EQ(with_variable("XDG_CACHE_HOME", "/xdg").cache_dir, "/xdg/accy");
  const Variable xdg("XDG_CACHE_HOME", nullptr);
  EXPECT_EQ(Settings::resolve({}).cache_dir, "/home/user/.cache/accy");
  std::vector<LogLevel> logged;
  const Config config{.log_sink = [&](LogLevel level, auto) { logged.push_back(level); }};
  EXPECT_EQ(with_variable("HOME", nullptr, config).cache_dir, std::nullopt);
  EXPECT_EQ(logged, std::vector{LogLevel::warn});
}

}  // namespace
}  // namespace accy::test
