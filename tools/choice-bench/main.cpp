// Scores the ways of choosing a kernel against the best of all candidates, on the CPU.
#include <getopt.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "runtime/tuning/check.hpp"
#include "support/file.hpp"
#include "tools/choice-bench/costs.hpp"
#include "tools/choice-bench/measure.hpp"
#include "tools/choice-bench/problems.hpp"
#include "tools/choice-bench/scores.hpp"

namespace accy::choice_bench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUsage = R"(usage: accy_choice_bench [OPTION...]

  --seed N       which problems; the default is for the published figure, so fit nothing to it
  --count N      how many (200)
  --family NAME  only matmul, sort or scan
  --threads N    default: what the process may use
  --seconds S    of measuring for one problem (0.3)
  --model-only   do not score online tuning
  --table FILE   also score the nearest rows of this table
  --grids        print the workload from which `accy tune` makes that table
  --compile      only fill the kernel cache
  --part I/N     only every Nth problem, from the Ith, counting from 0
  --save FILE    write the scores there
  --sum FILE...  summarise saved scores
  --costs        instead, time a first call in background mode, and a table of 100,000 rows
)";
constexpr std::uint64_t kMostScoreBytes = 1 << 28;

struct Options {
  std::uint64_t seed = 20261225;
  int count = 200;
  std::vector<std::string_view> groups{std::begin(kGroups), std::end(kGroups)};
  std::optional<int> threads;
  double seconds = 0.3;
  bool model_only = false;
  std::optional<fs::path> table;
  int part = 0;
  int parts = 1;
  std::optional<fs::path> save;
  enum class Task { score, compile, grids, sum, costs, help } task = Task::score;
};

void say(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

Options parse_options(int argc, char** argv) {
  const option known[] = {
      {"seed", 1, nullptr, 's'},    {"count", 1, nullptr, 'n'},   {"family", 1, nullptr, 'f'},
      {"threads", 1, nullptr, 'j'}, {"seconds", 1, nullptr, 't'}, {"model-only", 0, nullptr, 'm'},
      {"table", 1, nullptr, 'T'},   {"grids", 0, nullptr, 'g'},   {"compile", 0, nullptr, 'c'},
      {"part", 1, nullptr, 'p'},    {"save", 1, nullptr, 'o'},    {"sum", 0, nullptr, 'S'},
      {"costs", 0, nullptr, 'C'},   {"help", 0, nullptr, 'h'},    {}};
  Options options;
  for (int code = 0; (code = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    const std::string value = optarg != nullptr ? optarg : "";
    switch (code) {
      case 's': options.seed = std::stoull(value); break;
      case 'n': options.count = std::stoi(value); break;
      case 'f': std::erase_if(options.groups, [&](auto group) { return group != value; }); break;
      case 'j': options.threads = std::stoi(value); break;
      case 't': options.seconds = std::stod(value); break;
      case 'm': options.model_only = true; break;
      case 'T': options.table = value; break;
      case 'o': options.save = value; break;
      case 'g': options.task = Options::Task::grids; break;
      case 'c': options.task = Options::Task::compile; break;
      case 'S': options.task = Options::Task::sum; break;
      case 'C': options.task = Options::Task::costs; break;
      case 'h': options.task = Options::Task::help; break;
      case 'p':
        options.part = std::stoi(value);
        options.parts = std::stoi(value.substr(value.find('/') + 1));
        break;
      default: refuse("see --help");
    }
  }
  if (options.groups.empty()) refuse("--family is matmul, sort or scan");
  if (options.part < 0 || options.part >= options.parts) refuse("--part I/N needs 0 <= I < N");
  return options;
}

// A cache folder with the user's kernels and none of their tuning results.
class UntunedCache {
 public:
  UntunedCache() {
    std::string name = fs::temp_directory_path() / "accy-choice-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail(ErrorCode::io, "cannot create {}", name);
    path_ = name;
    if (const std::optional<fs::path> real = Settings::resolve({}).cache_dir) {
      fs::create_directories(*real / "kernels");
      fs::create_directory_symlink(*real / "kernels", path_ / "kernels");
    }
  }
  UntunedCache(const UntunedCache&) = delete;
  UntunedCache& operator=(const UntunedCache&) = delete;
  ~UntunedCache() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// One way of choosing: a runtime of its own, as an application would set it up.
struct Method {
  Method(Config config, Tune tune, std::vector<fs::path> tables)
      : context([&] {
          config.cache_dir = cache.path();
          config.tune = tune;
          config.tables = std::move(tables);
          return config;
        }()) {}

  std::string choice(const Signature& signature) {
    return plan_checked(context, signature, context.backend(cpu()), {}, Goal::load).choice.kernel;
  }

  UntunedCache cache;
  Context context;
};

Score report(const Drawn& problem, const Analysis& analysis, const std::vector<Measured>& all,
             const std::map<std::string, std::string>& choices) {
  const double best =
      std::ranges::min(all, {}, [](const Measured& m) { return std::pair(!m.ran, m.ns); }).ns;
  Score score{std::string(problem.group)};
  for (const Measured& measured : all) {
    score.by_kernel[measured.kernel] = std::min(1.0, best / measured.ns);
  }
  score.by_kernel[std::string(kLastResort)] = score.by_kernel[analysis.candidates().back().name];

  std::string text = problem.line + ':';
  for (const auto& [method, kernel] : choices) {
    score.by_method[method] = score.by_kernel.at(kernel);
    text += formatted(" {} {:.0f}%", method, 100 * score.by_method[method]);
  }
  for (const Measured& measured : all) {
    text += formatted("\n    {:<32} predicted {:>11.0f} ns, measured {:>11} ns", measured.kernel,
                      measured.predicted_ns, measured.ran ? formatted("{:.0f}", measured.ns) : "-");
    if (measured.ns == best) text += " best";
    for (const auto& [method, kernel] : choices) {
      if (kernel == measured.kernel) text += ' ' + method;
    }
  }
  say(text + '\n');
  return score;
}

void run(const Options& options) {
  const Config config{.threads = options.threads};
  Method plain(config, Tune::off, {});
  std::map<std::string, Method> others;
  if (!options.model_only)
    others.try_emplace("tuned", config, Tune::blocking, std::vector<fs::path>());
  if (options.table) others.try_emplace("nearest", config, Tune::off, std::vector{*options.table});
  const Target target(plain.context.backend(cpu()));
  say(formatted("{}, seed {}\n", target.info.name, options.seed));

  std::vector<Score> scores;
  std::string saved;
  const int groups = static_cast<int>(options.groups.size());
  for (int i = options.part; i < options.count; i += options.parts) {
    const Drawn problem = draw(options.seed, options.groups[i % groups], i / groups, target.info);
    const Analysis analysis(problem.signature, target.info);
    compile_all(plain.context, analysis, target);
    if (options.task == Options::Task::compile) continue;

    std::map<std::string, std::string> choices{{"model", analysis.predicted_best().name}};
    for (auto& [name, method] : others) choices[name] = method.choice(problem.signature);
    const std::vector<Measured> all = measure_all(plain.context, analysis, target, options.seconds);
    // What a choice by another measurement of all candidates scores.
    choices["noise-floor"] = std::ranges::min(all, {}, [](const Measured& m) {
                               return std::pair(!m.ran, m.first_pass_ns);
                             }).kernel;
    saved += serialize(scores.emplace_back(report(problem, analysis, all, choices)));
    if (options.save) write_file(*options.save, saved);
  }
  say(scores.empty() ? formatted("compiled {} kernels\n", plain.context.stats().compiled)
                     : summary(scores));
}

void sum(std::span<char*> files) {
  std::string text;
  for (const char* file : files) text += read_file(file, kMostScoreBytes);
  say(summary(parse_scores(text)));
}

}  // namespace
}  // namespace accy::choice_bench

int main(int argc, char** argv) try {
  using namespace accy::choice_bench;
  switch (const Options options = parse_options(argc, argv); options.task) {
    case Options::Task::help: say(kUsage); break;
    case Options::Task::grids: say(grid_workload()); break;
    case Options::Task::costs: say(costs_report(UntunedCache().path())); break;
    case Options::Task::sum: sum({argv + optind, argv + argc}); break;
    default: run(options);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "accy_choice_bench: %s\n", error.what());
  return 1;
}
