#include "tools/cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "runtime/workload/flags.hpp"
#include "runtime/workload/values.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"

namespace accy::cli {
namespace {

constexpr Index kMostSelftestRuns = 1'000'000;
constexpr const char* kCommonGroup = "Everywhere";

// Takes one value, with the option's name for messages.
using Setter = std::function<void(std::string_view name, std::string_view text)>;

// The word after the option is its value, even if it starts with a dash.
CLI::Option* add_value(CLI::App& app, const std::string& names, const std::string& value_name,
                       const std::string& help, const Setter& set) {
  CLI::Option* option = app.add_option(names, CLI::callback_t(), help)->type_name(value_name);
  return option->each(
      [name = option->get_name(), set](const std::string& text) { set(name, text); });
}

CLI::Option* repeatable(CLI::Option* option) { return option->take_all(); }

CLI::Option* any_number(CLI::Option* option) { return option->expected(1, -1)->allow_extra_args(); }

Index parse_count(std::string_view name, std::string_view text, Index most) {
  const Index count = parse_integer(name, text);
  if (count < 1 || count > most) refuse("{}: {} is not from 1 to {}", name, count, most);
  return count;
}

void add_call_flags(CLI::App& app, CallArguments& call, const std::vector<CallFlag>& flags,
                    const char* group = nullptr) {
  for (const CallFlag& flag : flags) {
    const auto set = [&call, flag](auto, std::string_view text) {
      flag.set(call, flag.name, text);
    };
    const auto set_switch = [set](std::int64_t count) { set("", count > 0 ? "true" : "false"); };
    CLI::Option* option = flag.value_name.empty()
                              ? app.add_flag_function(flag.name, set_switch, flag.help)
                              : add_value(app, flag.name, flag.value_name, flag.help, set)
                                    ->default_str(flag.default_text);
    if (flag.repeatable) repeatable(option);
    if (group != nullptr) option->group(group);
  }
}

void add_op(CLI::App& app, CallArguments& call, const Family::Info& info) {
  any_number(
      add_value(app, "inputs", "TENSOR",
                "FILE.npy, FILE.npy:bf16, FILE.npy:q4_0, or random data: f32:64x32, f32:64x32@1,64",
                [&call](auto, auto text) { call.inputs.emplace_back(text); }));
  add_call_flags(app, call, op_flags(info));
  add_call_flags(app, call, placement_flags(info), "As an application would call it");
}

// N/N is 0/N, so that shards may be counted from 0 or from 1.
Shard parse_shard(std::string_view name, std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  if (parts.size() != 2) refuse("{}: {} is not I/N, such as 0/4", name, in_quotes(text));
  const Index count = parse_count(name, parts[1], kMostShards);
  const Index index = parse_integer(name, parts[0]);
  if (index < 0 || index > count) refuse("{}: {} is not from 0 to {}", name, index, count);
  return {index % count, count};
}

Setter setting_file(std::optional<std::filesystem::path>& file) {
  return [&file](auto name, auto text) {
    if (text.empty()) refuse("{}: the file's name is empty", name);
    file = text;
  };
}

// The tree of commands. A flag is declared at each level that takes it, so that it may come before
// or after a subcommand, and each level's help is complete.
class Grammar {
 public:
  explicit Grammar(std::span<const char* const> words) : words_(words) {
    root_.set_version_flag("--version", "accy " ACCY_VERSION);
    root_.require_subcommand(0, 1)->ignore_case();
    add_common_flags(root_);

    add_op_command("run", "Compute an op, and save its outputs", run_command, [this](auto& app) {
      repeatable(add_output(app, "OUT.npy", "Where an output goes; give one for each"));
      add_seed(app);
    });
    add_op_command("explain", "Show the key, the candidates, the choice and why", explain_command,
                   [this](auto& app) { add_architecture(app); });
    add_op_command("bench", "Time the chosen kernel", bench_command,
                   [this](auto& app) { add_bench_flags(app); });
    add_op_command("tune", "Measure the best candidates, and keep the winner", tune_command,
                   [this](auto& app) { add_tune_flags(app); });
    add_op_command("compile", "Fill the cache, also for another machine", compile_command,
                   [this](auto& app) { add_compile_flags(app); });
    add_fit_command();
    add_table_commands();
    add_cache_commands();
    add_command(root_, "devices", "List devices, and the libraries found or missing",
                devices_command);
    add_selftest_command();
  }

  Arguments parse() {
    try {
      root_.parse(static_cast<int>(words_.size()), words_.data());
    } catch (const CLI::CallForHelp&) {
      print(root_.help());
      return {};
    } catch (const CLI::CallForVersion& version) {
      print(formatted("{}\n", version.what()));
      return {};
    } catch (const CLI::ParseError& error) {
      refuse_call(error.what());
    }
    if (arguments_.command == nullptr) refuse_call("a word is missing");
    if (arguments_.workload && arguments_.family != nullptr) {
      refuse("give either OP TENSOR... or --workload, not both");
    }
    return arguments_;
  }

 private:
  // Where a command's name is due, the list of names says more than the parser's complaint.
  [[noreturn]] void refuse_call(std::string cause) {
    const CLI::App* app = &root_;
    std::string path = "accy";
    while (!app->get_subcommands().empty()) {
      app = app->get_subcommands().front();
      path += " " + app->get_name();
    }
    std::vector<std::string> names;
    for (const CLI::App* child : app->get_subcommands({})) names.push_back(child->get_name());
    const std::vector<std::string> unknown = root_.remaining(true);
    if (!names.empty()) {
      cause = formatted("expected one of {}", joined(names));
      if (!unknown.empty()) cause += ", not " + in_quotes(unknown.front());
    } else if (!unknown.empty()) {
      cause = formatted("{} is not expected here", in_quotes(unknown.front()));
    }
    refuse("{}: {}\nSee {} --help.", path, cause, path);
  }

  bool mentions(std::string_view name) const {
    return std::ranges::any_of(words_, [&](const char* word) { return lowered(word) == name; });
  }

  // Without a command, it only groups others.
  CLI::App& add_command(CLI::App& parent, std::string_view name, std::string_view help,
                        Arguments::Command command = nullptr) {
    CLI::App& app = *parent.add_subcommand(std::string(name), std::string(help));
    if (command != nullptr) app.callback([this, command] { arguments_.command = command; });
    add_common_flags(app);
    return app;
  }

  void add_common_flags(CLI::App& app) {
    add_call_flags(app, arguments_, choice_flags(), kCommonGroup);
    app.add_flag("--json", arguments_.json, "Print the report as JSON")->group(kCommonGroup);
  }

  void add_op_command(std::string_view name, std::string_view help, Arguments::Command command,
                      const std::function<void(CLI::App&)>& add_flags) {
    CLI::App& verb = add_command(root_, name, help);
    add_flags(verb);
    verb.callback([this, command] {
      if (arguments_.workload) arguments_.command = command;
    });
    // Declaring every op's flags under every verb would take longer than most calls do.
    if (!mentions(name)) return;
    for (const Family* family : builtin_families()) {
      if (const Family::Info& info = family->info(); !mentions(info.name)) {
        verb.add_subcommand(std::string(info.name), std::string(info.summary))->group("Ops");
        continue;
      }
      CLI::App& app = add_command(verb, family->info().name, family->info().summary, command);
      app.group("Ops");
      app.preparse_callback([this, family](std::size_t) { start_call(arguments_, *family); });
      add_op(app, arguments_, family->info());
      add_flags(app);
      if (const std::string_view grid = family->info().grid; name == "tune" && !grid.empty()) {
        app.footer(formatted("Without tensors, it sweeps:\n{}", grid));
      }
    }
  }

  CLI::Option* add_output(CLI::App& app, const std::string& value_name, const std::string& help) {
    return add_value(app, "-o,--output", value_name, help, [this](auto name, auto text) {
      if (text.empty()) refuse("{}: the file's name is empty", name);
      arguments_.outputs.emplace_back(text);
    });
  }

  CLI::Option* add_files(CLI::App& app, const char* name, const char* kind, const char* help) {
    const auto add = [this](auto, auto text) { arguments_.files.emplace_back(text); };
    return add_value(app, name, kind, help, add)->required();
  }

  void add_seed(CLI::App& app) {
    add_value(app, "--seed", "INTEGER", "Seed of the random data", [this](auto name, auto text) {
      arguments_.seed = parse_integer(name, text);
    })->default_str(formatted("{}", arguments_.seed));
  }

  void add_architecture(CLI::App& app) {
    repeatable(add_value(app, "--arch", "NAME",
                         "For an architecture, such as sm_90 or x86-64-v3; no device",
                         [this](auto, auto text) {
                           for (const auto word : split(text, ',')) {
                             arguments_.architectures.push_back(lowered(trimmed(word)));
                           }
                         }));
  }

  void add_workload_flags(CLI::App& app) {
    add_value(app, "--workload", "FILE",
              "Every call in this file or bundle, instead of OP TENSOR...",
              setting_file(arguments_.workload));
    add_call_flags(app, arguments_, {grid_flag()});
  }

  void add_times(CLI::App& app) {
    add_value(app, "--times", "FILE.csv", "Add each candidate's time to this, for accy fit",
              setting_file(arguments_.times));
  }

  void add_tune_flags(CLI::App& app) {
    add_output(app, "TABLE.aqt", "Add the winners to this table too; %r is the shard");
    add_workload_flags(app);
    add_value(app, "--shard", "I/N", "Only the Ith of N shares; default: by the MPI or Slurm rank",
              [this](auto name, auto text) { arguments_.shard = parse_shard(name, text); });
    app.add_flag("--again", arguments_.again, "Measure what has a current result too");
    add_times(app);
  }

  void add_bench_flags(CLI::App& app) {
    app.add_flag("--all", arguments_.all, "Time every candidate that fits");
    add_value(app, "--seconds", "NUMBER", "Stop after about this long",
              [this](std::string_view name, std::string_view text) {
                const Scalar given = parse_scalar(name, text);
                const double seconds = arguments_.seconds = given.as<double>();
                if (std::isfinite(seconds) && seconds > 0 && given.imag() == 0) return;
                refuse("{}: {} is not a positive time", name, in_quotes(text));
              })
        ->default_str(formatted("{}", arguments_.seconds));
    add_times(app);
    add_seed(app);
  }

  void add_compile_flags(CLI::App& app) {
    add_architecture(app);
    add_workload_flags(app);
    add_value(app, "--bundle", "FILE", "Pack the kernels, the tables and the workload into this",
              setting_file(arguments_.bundle));
    app.add_flag("--all", arguments_.all, "Compile every candidate that fits");
    app.add_flag("--given-sizes", arguments_.given_sizes,
                 "Make a smaller bundle, for the given sizes and not for all");
    add_value(app, "--emit", "FORM", "Print the code: source; ptx or cubin; object for the CPU",
              [this](auto, auto text) { arguments_.emit = lowered(trimmed(text)); });
    add_value(app, "--part", "N", "Of a candidate with several kernels, emit only the Nth",
              [this](auto name, auto text) { arguments_.part = parse_integer(name, text); });
  }

  void add_fit_command() {
    CLI::App& app = add_command(root_, "fit", "Fit a device's cost model to times", fit_command);
    any_number(add_files(app, "files", "FILE.csv", "What --times wrote"));
  }

  void add_table_commands() {
    CLI::App& table = add_command(root_, "table", "Read and write tuning tables");
    add_files(
        add_command(table, "show", "List the records of a table or bundle", table_show_command),
        "table", "TABLE.aqt", "");
    CLI::App& merge = add_command(table, "merge", "Join tables; for equal keys, the later wins",
                                  table_merge_command);
    any_number(add_files(merge, "tables", "TABLE.aqt", "Tables or bundles"));
    add_output(merge, "OUT.aqt", "The table to make or replace")->required();
    add_output(add_command(table, "export", "Put this machine's tuning results in a table",
                           table_export_command),
               "TABLE.aqt", "The table to make or add to")
        ->required();
  }

  void add_cache_commands() {
    CLI::App& cache = add_command(root_, "cache", "Look after the cache of kernels");
    add_command(cache, "info", "Show its folder and size", cache_info_command);
    add_command(cache, "list", "List its kernels, most recently used first", cache_list_command);
    add_command(cache, "verify", "Check every kernel's checksum", cache_verify_command);
    add_command(cache, "clear", "Remove its kernels", cache_clear_command)
        .add_flag("--tuning", arguments_.tuning_too, "Remove the tuning results too");
  }

  void add_selftest_command() {
    CLI::App& app = add_command(root_, "selftest", "Test every candidate against a reference",
                                selftest_command);
    app.get_option("--kernel")->description("Only the candidates with this in their names");
    any_number(add_value(app, "families,--family", "OP", "Only these ops", [this](auto, auto text) {
      arguments_.families.push_back(&find_family(builtin_families(), lowered(trimmed(text))));
    }));
    const auto add_count = [&](const char* option, const char* help, int& count) {
      add_value(app, option, "N", help, [&count](auto name, auto text) {
        count = static_cast<int>(parse_count(name, text, kMostSelftestRuns));
      })->default_str(count > 0 ? std::to_string(count) : "");
    };
    add_count("--runs", "Random calls for each candidate", arguments_.selftest.runs);
    add_count("--repeats", "Times to run each call", arguments_.selftest.repeats);
    add_count("--pass-over", "Prefer calls as long as the longest of the first N",
              arguments_.selftest.pass_over);
    app.add_flag("--exact", arguments_.selftest.exact, "--kernel is a whole name");
    add_value(app, "--without", "TEXT", "None of the candidates with this in their names",
              [this](auto, auto text) { arguments_.selftest.without = text; });
    app.add_flag("--trace", arguments_.trace, "Name each candidate and call before it runs");
    app.add_flag_callback(
        "--list", [this] { arguments_.selftest.runs = 0; }, "Name the candidates, and run none");
    add_seed(app);
  }

  std::span<const char* const> words_;
  Arguments arguments_;
  CLI::App root_{"Chooses, compiles, caches and tunes kernels, for CUDA and the CPU", "accy"};
};

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  return Grammar({argv, argv + argc}).parse();
}

}  // namespace accy::cli
