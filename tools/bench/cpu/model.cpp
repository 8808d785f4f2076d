// tools/examples/generate.py beside llama.cpp, on the same files of SmolLM2-135M-Instruct. The f16
// one is fetched by `tools/dev.sh generate`, and llama.cpp makes the others from it.
#include <utility>

#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/library.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

// A run takes seconds, so there are as few as will do.
struct Task {
  const char* name;
  int tokens;
  int batch;  // the tokens of one call
  int piece;  // the tokens of one round; the next round carries on from there
  int rounds;
};

constexpr Task kPrompt{"prompt", 512, 512, 512, 2};
constexpr Task kGeneration{"generation", 128, 1, 16, 8};

constexpr const char* kImports = R"(
import sys
sys.path.append(str(root / "tools/bench/peers"))
from language_model import *
)";

std::filesystem::path file_of(std::string_view type) {
  return build_folder() / fmt::format("models/SmolLM2-135M-Instruct-{}.gguf", type);
}

// `engine` is an expression that makes an Engine of language_model.py.
Contender reader(const char* name, const char* modules, const std::string& engine, const Task& task,
                 int threads) {
  Contender contender = in_python({.name = name,
                                   .modules = modules,
                                   .set_up = fmt::format("{}reading = Reading({}, {}, {})",
                                                         kImports, engine, task.tokens, task.batch),
                                   .run = fmt::format("reading.advance({})", task.piece)},
                                  threads);
  // The set-up stands in for the run that is thrown away.
  if (contender.time) {
    contender.time = [time = contender.time, first = true](int runs) mutable {
      return std::exchange(first, false) ? 0 : time(runs);
    };
  }
  return contender;
}

void model_contest(CpuContest& c, const Task& task, const char* type, bool rounds) {
  const auto path_of = [](const char* kind) {
    return fmt::format("Path(r'''{}''')", file_of(kind).string());
  };
  if (exists(file_of("F16")) && !exists(file_of(type))) {
    const std::string call =
        fmt::format("{}quantize({}, {}, '{}')", kImports, path_of("F16"), path_of(type), type);
    in_python({.name = "llama.cpp", .modules = "llama_cpp", .set_up = call, .run = ""}, c.threads);
  }
  if (!exists(file_of(type))) return;

  c.accy = reader(
      "accy", "accy, gguf, ml_dtypes, tokenizers",
      fmt::format("accy({}, {}, {}, bool({:d}))", path_of(type), task.tokens, task.batch, rounds),
      task, c.threads);
  c.peers.push_back(
      reader("llama.cpp", "llama_cpp",
             fmt::format("LlamaCpp({}, {}, {}, threads)", path_of(type), task.tokens, task.batch),
             task, c.threads));
  c.effort = {.sample_ns = 0, .fewest_rounds = task.rounds, .most_rounds = task.rounds};
  c.calls = task.piece;
  c.work = 1e9;
  c.rate = "tokens/s";
  c.check = "each predicts the text's next token";
}

void list_model(Problems& problems) {
  const auto add = [&](const Task& task, bool rounds, std::initializer_list<const char*> types) {
    const std::string kind = fmt::format("{}{}", task.name, rounds ? ", round_to_i8" : "");
    for (const char* type : types) {
      const std::string name =
          fmt::format("{} {} of {}, {}", type, task.name, task.tokens, rounds ? "i8" : "f32");
      problems.push_back(cpu_problem(kind, name, model_contest, task, type, rounds));
    }
  };
  add(kPrompt, false, {"F16", "Q8_0", "Q4_0", "Q4_K_M"});
  add(kPrompt, true, {"Q4_0"});  // the quantised file that llama.cpp reads fastest
  add(kGeneration, false, {"F16", "Q8_0", "Q4_0", "Q4_K_M"});
  add(kGeneration, true, {"Q8_0", "Q4_0", "Q4_K_M"});
}

const Registration kModel({"model", "a language model from Python, beside llama.cpp", list_model});

}  // namespace
}  // namespace accy::bench
