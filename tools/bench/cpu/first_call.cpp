// The whole life of a process that makes one call: `accy run`, with an empty cache or a filled one.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/library.hpp"

namespace accy::bench {
namespace {

void first_call_contest(CpuContest& c, const std::string& op, bool cached) {
  const std::filesystem::path cache = build_folder() / "bench-first-call";
  std::vector<std::string> words{build_folder() / "bin/accy", "run", op, "f32:512x512"};
  if (op == "matmul") words.push_back(words.back());
  words.insert(words.end(), {"--device", "cpu", "-o", "/dev/null"});
  const std::vector<std::string> variables{"ACCY_CACHE_DIR=" + cache.string(), "ACCY_TUNE=off",
                                           fmt::format("ACCY_THREADS={}", c.threads)};
  const Timer process = timed([=] {
    static const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    int status = -1;
    waitpid(spawn(words, variables, nowhere, {STDOUT_FILENO, STDERR_FILENO}), &status, 0);
    if (status != 0) throw std::runtime_error("accy run failed");
  });
  c.effort.sample_ns = 0;
  c.accy.time = cached ? process : resetting(process, [=] { remove_all(cache); });
}

void list_first_calls(Problems& problems) {
  for (const bool cached : {true, false}) {
    for (const std::string op : {"matmul", "sort", "scan"}) {
      problems.push_back(cpu_problem(
          cached ? "a whole process, cached" : "a whole process, compiling",
          op + " f32 512x512, " + (cached ? "cached" : "cold"), first_call_contest, op, cached));
    }
  }
}

const Registration kFirstCall({.name = "first-call",
                               .about = "a process that makes one call, compiling or cached",
                               .list = list_first_calls,
                               .threaded = false});

}  // namespace
}  // namespace accy::bench
