#include "tools/cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <functional>

#include "runtime/signature.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/values.hpp"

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

std::string flag_for(std::string_view field) {
  std::string flag = formatted("--{}", field);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

OwnedOp default_op(const Family::Info& info) {
  std::vector<FieldValue> values;
  values.reserve(info.fields.size());
  for (const FieldInfo& field : info.fields) values.push_back(field.default_value);
  return OwnedOp(OpView{info.name, values});
}

// The tree of commands. A flag is declared at each level that takes it, so that it may come before
// or after a subcommand, and each level's help is complete.
class Grammar {
 public:
  Grammar() {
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
                   [this](auto& app) { add_output(app, "TABLE.aqt", "Add it to this table too"); });
    add_op_command("compile", "Fill the cache, also for another machine", compile_command,
                   [this](auto& app) { add_compile_flags(app); });
    add_table_commands();
    add_cache_commands();
    add_command(root_, "devices", "List devices, and the libraries found or missing",
                devices_command);
    add_selftest_command();
  }

  Arguments parse(int argc, const char* const* argv) {
    try {
      root_.parse(argc, argv);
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

  // Without a command, it only groups others.
  CLI::App& add_command(CLI::App& parent, std::string_view name, std::string_view help,
                        Arguments::Command command = nullptr) {
    CLI::App& app = *parent.add_subcommand(std::string(name), std::string(help));
    if (command != nullptr) app.callback([this, command] { arguments_.command = command; });
    add_common_flags(app);
    return app;
  }

  void add_common_flags(CLI::App& app) {
    add_value(app, "--device", "cpu|cuda[:N]", "Default: the first GPU, else the CPU",
              [this](auto name, auto text) { arguments_.device = parse_device(name, text); })
        ->group(kCommonGroup);
    add_value(app, "--kernel", "NAME", "Use this candidate", [this](auto, auto text) {
      arguments_.kernel = lowered(trimmed(text));
    })->group(kCommonGroup);
    app.add_flag("--deterministic", arguments_.deterministic, "The same bits on every run")
        ->group(kCommonGroup);
    app.add_flag("--json", arguments_.json, "Print the report as JSON")->group(kCommonGroup);
  }

  void add_op_command(std::string_view name, std::string_view help, Arguments::Command command,
                      const std::function<void(CLI::App&)>& add_flags) {
    CLI::App& verb = add_command(root_, name, help);
    add_flags(verb);
    for (const Family* family : builtin_families()) {
      CLI::App& app = add_command(verb, family->info().name, family->info().summary, command);
      app.group("Ops");
      add_op(app, *family);
      add_flags(app);
    }
  }

  void add_op(CLI::App& app, const Family& family) {
    const Family::Info& info = family.info();
    app.preparse_callback([this, &family](std::size_t /*remaining*/) {
      arguments_.family = &family;
      arguments_.op = default_op(family.info());
    });
    any_number(add_value(app, "inputs", "TENSOR",
                         "FILE.npy, FILE.npy:bf16, or random data: f32:64x32, f32:64x32@1,64",
                         [this](auto, auto text) { arguments_.inputs.emplace_back(text); }));
    for (std::size_t i = 0; i < info.fields.size(); ++i) add_field(app, info.fields[i], i);
    if (!info.updated_output.empty()) {
      add_value(app, flag_for(info.updated_output), "TENSOR",
                formatted("The initial {}; zeros by default", info.updated_output),
                [this](auto, auto text) { arguments_.initial = text; });
    }
    add_value(app, "--dtype", "TYPE", "The result's type; NumPy's by default",
              [this](auto name, auto text) { arguments_.dtype = parse_type(name, text); });
  }

  void add_field(CLI::App& app, const FieldInfo& field, std::size_t index) {
    const std::string flag = flag_for(field.name);
    const std::string help(field.help);
    const auto set = [this, index](const FieldValue& value) { arguments_.op.set(index, value); };
    const FieldValue& initial = field.default_value;
    if (std::holds_alternative<bool>(initial)) {
      app.add_flag_function(flag, [set](std::int64_t count) { set(count > 0); }, help);
    } else if (const auto choices = field.choices; !choices.empty()) {
      add_value(app, flag, joined({choices.begin(), choices.end()}, "|"), help,
                [set, choices](auto name, auto text) { set(parse_choice(name, text, choices)); })
          ->default_str(std::string(choices[std::get<Index>(initial)]));
    } else if (std::holds_alternative<Integers>(initial)) {
      add_value(app, flag, "INTEGER,...", help, [set](auto name, auto text) {
        set(detail::field_value(parse_integers(name, text)));
      });
    } else if (const auto* integer = std::get_if<Index>(&initial)) {
      add_value(app, flag, "INTEGER", help, [set](auto name, auto text) {
        set(parse_integer(name, text));
      })->default_str(formatted("{}", *integer));
    } else if (const auto* scalar = std::get_if<Scalar>(&initial)) {
      add_value(app, flag, "NUMBER", help, [set](auto name, auto text) {
        set(parse_scalar(name, text));
      })->default_str(formatted("{}", scalar->as<double>()));
    } else {
      add_value(app, flag, "TEXT", help, [set](auto, std::string_view text) {
        set(text);
      })->default_str(std::string(std::get<std::string_view>(initial)));
    }
  }

  CLI::Option* add_output(CLI::App& app, const std::string& value_name, const std::string& help) {
    return add_value(app, "-o,--output", value_name, help, [this](auto name, auto text) {
      if (text.empty()) refuse("{}: the file's name is empty", name);
      arguments_.outputs.emplace_back(text);
    });
  }

  void add_seed(CLI::App& app) {
    add_value(app, "--seed", "INTEGER", "Seed of the random data", [this](auto name, auto text) {
      arguments_.seed = parse_integer(name, text);
    })->default_str(formatted("{}", arguments_.seed));
  }

  void add_architecture(CLI::App& app) {
    add_value(app, "--arch", "NAME", "For an architecture, such as sm_90 or x86-64-v3; no device",
              [this](auto, auto text) { arguments_.architecture = text; });
  }

  void add_bench_flags(CLI::App& app) {
    app.add_flag("--all", arguments_.all, "Time every candidate that fits");
    add_value(app, "--seconds", "NUMBER", "Stop after about this long",
              [this](std::string_view name, std::string_view text) {
                arguments_.seconds = parse_scalar(name, text).as<double>();
                if (std::isfinite(arguments_.seconds) && arguments_.seconds > 0) return;
                refuse("{}: {} is not a positive time", name, in_quotes(text));
              })
        ->default_str(formatted("{}", arguments_.seconds));
    add_seed(app);
  }

  void add_compile_flags(CLI::App& app) {
    add_architecture(app);
    app.add_flag("--all", arguments_.all, "Compile every candidate that fits");
    add_value(app, "--emit", "FORM", "Print the code: source; ptx or cubin; object for the CPU",
              [this](auto, auto text) { arguments_.emit = lowered(trimmed(text)); });
    add_value(app, "--part", "N", "Of a candidate with several kernels, emit only the Nth",
              [this](auto name, auto text) { arguments_.part = parse_integer(name, text); });
  }

  void add_table_commands() {
    CLI::App& table = add_command(root_, "table", "Read and write tuning tables");
    add_value(add_command(table, "show", "List a table's records", table_show_command), "table",
              "TABLE.aqt", "", [this](auto, auto text) { arguments_.table = text; })
        ->required();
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
    add_value(app, "--runs", "N", "Random calls for each candidate", [this](auto name, auto text) {
      arguments_.runs = static_cast<int>(parse_count(name, text, kMostSelftestRuns));
    })->default_str(formatted("{}", arguments_.runs));
    add_value(app, "--repeats", "N", "Times to run each call", [this](auto name, auto text) {
      arguments_.repeats = static_cast<int>(parse_count(name, text, kMostSelftestRuns));
    })->default_str(formatted("{}", arguments_.repeats));
    add_value(app, "--pass-over", "N", "Prefer calls as long as the longest of the first N",
              [this](auto name, auto text) {
                arguments_.pass_over = static_cast<int>(parse_count(name, text, kMostSelftestRuns));
              });
    app.add_flag("--exact", arguments_.exact, "--kernel is a whole name");
    app.add_flag_callback(
        "--list", [this] { arguments_.runs = 0; }, "Name the candidates, and run none");
    add_seed(app);
  }

  Arguments arguments_;
  CLI::App root_{"Chooses, compiles, caches and tunes kernels, for CUDA and the CPU", "accy"};
};

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) { return Grammar().parse(argc, argv); }

}  // namespace accy::cli
