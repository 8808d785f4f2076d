// How long a fresh process takes to reach its first result, with an empty cache and a filled one.
// The time is the whole process's, from its start to its end.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>

#include "tools/bench/data.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {
namespace {

constexpr const char* kFirstCallFlag = "--first-call";

// A folder that is removed with its last owner.
std::shared_ptr<std::string> temporary_cache() {
  std::string path = std::filesystem::temp_directory_path() / "accy-bench-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
  return {new std::string(path), [](const std::string* folder) {
            std::error_code ignored;
            std::filesystem::remove_all(*folder, ignored);
            delete folder;
          }};
}

void run_fresh_process(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0) {
    waitpid(child, &status, 0);
  }
  if (status != 0) throw std::runtime_error("the fresh process failed");
}

Contest first_call_contest(const Setting& setting, const std::string& op, bool cold) {
  const auto cache = temporary_cache();
  const std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe"),
                                       kFirstCallFlag, op, *cache, std::to_string(setting.threads)};
  const char* limit = cold ? "a limit of 0.5 s" : "a limit of 0.1 s";
  return {.accy = {.name = "accy",
                   .run = [words] { run_fresh_process(words); },
                   .reset =
                       [cache, cold] {
                         if (cold) std::filesystem::remove_all(*cache);
                       }},
          .peers = {{.name = limit, .run = [] {}, .own_time = [=] { return cold ? 5e8 : 1e8; }}},
          .target = {.problems = cold ? "first call, cold" : "first call, cached",
                     .against = limit,
                     .floor = 1}};
}

}  // namespace

void add_first_call_problems(Problems& problems) {
  for (const bool cold : {true, false}) {
    for (const std::string op : {"matmul", "sort", "scan"}) {
      problems.push_back({"first call", op + " f32 512x512, " + (cold ? "cold" : "cached"),
                          [=](const Setting& s) { return first_call_contest(s, op, cold); }});
    }
  }
}

bool serve_first_call(std::span<char* const> arguments) {
  if (arguments.size() != 5 || std::string_view(arguments[1]) != kFirstCallFlag) return false;
  constexpr Index kSide = 512;
  std::minstd_rand random;
  const Array<float> in(kSide * kSide, [&] { return static_cast<float>(random() % 65536); });
  const Array<float> out(kSide * kSide);
  const Tensor x = in.shaped({kSide, kSide});
  const Tensor y = out.shaped({kSide, kSide});
  const Runtime runtime(
      Config{.cache_dir = arguments[3], .tune = Tune::off, .threads = std::stoi(arguments[4])});
  const std::string_view op = arguments[2];
  if (op == "matmul") runtime.run(Matmul{}, {x, x, y});
  if (op == "sort") runtime.run(Sort{}, {x, y});
  if (op == "scan") runtime.run(Scan{}, {x, y});
  return true;
}

}  // namespace accy::bench
