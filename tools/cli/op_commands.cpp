// The commands that take OP TENSOR... Those that write files print their report first, so that
// failing to print leaves no file either.
#include <algorithm>
#include <list>
#include <set>

#include "runtime/tuning/times.hpp"
#include "tools/cli/call.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/reports.hpp"

namespace accy::cli {
namespace {

PlanReport report_of(OpCall& call, const PlannedCall& planned) {
  return {call.place(), explain(planned, call.target().info), call.context().stats()};
}

// The chosen candidate's plan; with `all`, then those of the others that fit.
std::vector<PlannedCall> plan_candidates(OpCall& call, Goal goal, bool all) {
  const PlannedCall chosen = call.plan(goal);
  std::vector<PlannedCall> plans{chosen};
  if (!all || !chosen.analysis) return plans;
  for (const Candidate* candidate : chosen.analysis->ranked()) {
    if (candidate->name != chosen.choice.kernel) plans.push_back(call.plan(goal, candidate->name));
  }
  return plans;
}

void check_output_count(const Arguments& arguments, std::span<const Operand> outputs) {
  if (arguments.outputs.size() == outputs.size()) return;
  std::vector<std::string> names;
  for (const Operand& output : outputs) names.push_back(output.name);
  refuse("needs one -o FILE for each output ({}), but has {}", joined(names),
         arguments.outputs.size());
}

bool is_binary(std::string_view form) { return form == "cubin" || form == "object"; }

void check_emit(const Arguments& arguments, const DeviceInfo& device) {
  if (!arguments.emit) {
    if (arguments.part) refuse("--part needs --emit");
    return;
  }
  using Forms = std::vector<std::string>;
  const Forms forms =
      device.is_cuda() ? Forms{"source", "ptx", "cubin"} : Forms{"source", "object"};
  if (std::ranges::count(forms, *arguments.emit) == 0) {
    refuse("--emit {}: the forms for {} are {}; --arch chooses another target",
           in_quotes(*arguments.emit), device.name, joined(forms));
  }
  if (arguments.json && is_binary(*arguments.emit)) {
    refuse("--emit {} prints bytes, which --json cannot hold", *arguments.emit);
  }
}

// Each distinct kernel of these plans, in the form that was asked for.
std::vector<CompiledPart> compiled_parts(OpCall& call, const std::vector<PlannedCall>& plans,
                                         const std::optional<std::string>& form) {
  const DeviceInfo& device = call.target().info;
  std::vector<CompiledPart> parts;
  std::set<std::string_view> seen;
  for (const PlannedCall& planned : plans) {
    for (const Source* source : sources_of(planned)) {
      if (!seen.insert(source->text).second) continue;
      parts.push_back({planned.choice.kernel, source->name, std::nullopt});
      if (form == "source") {
        parts.back().code = source->full_text();
      } else if (form) {
        const std::string binary = call.context().library.binary(*source, device);
        parts.back().code = compiler_for(device.kind).extract(binary, *form);
      }
    }
  }
  return parts;
}

}  // namespace

void run_command(const Arguments& arguments) {
  OpCall call(arguments);
  check_output_count(arguments, call.outputs());
  OutputFiles files(arguments.outputs);
  if (call.reads_zeros()) {
    const std::string_view name = arguments.family->info().updated_output;
    warn(formatted("{} starts as zeros; --{} gives it a value", name, name));
  }

  const Explanation summary{.call = to_string(call.signature()),
                            .device = std::string(call.target().info.name),
                            .choice = call.run()};
  const PlanReport report{call.place(), summary, call.context().stats()};
  for (std::size_t i = 0; i < call.outputs().size(); ++i) {
    const Layout& layout = call.outputs()[i];
    const std::shared_ptr<void> data = call.fetch_output(i);
    files.stage(i, {npy_prologue(layout.dtype, layout.shape),
                    {static_cast<const char*>(data.get()), layout.size() * size_of(layout.dtype)}});
  }
  print_run(report, arguments.outputs, call.outputs(), arguments.json);
  files.publish();
}

void explain_command(const Arguments& arguments) {
  OpCall call(arguments);
  print_explanation(report_of(call, call.plan(Goal::explain)), arguments.json);
}

void bench_command(const Arguments& arguments) {
  OpCall call(arguments);
  const auto keep = [&](std::span<const Timing> timings) {
    if (arguments.times)
      append_times(*arguments.times, call.signature(), call.target().info, timings);
  };
  keep({});  // refuses a wrong file before anything is measured
  const std::vector<PlannedCall> plans = plan_candidates(call, Goal::load, arguments.all);
  const std::span<const Tensor> tensors = call.load_tensors();
  std::list<Executable> executables;
  std::vector<Runner> runners;
  for (const PlannedCall& planned : plans) {
    const Executable* executable = &executables.emplace_back(planned, call.target());
    runners.push_back({planned.choice.kernel, [&, executable](int repeats) {
                         return executable->time(arguments.op.view(), tensors, repeats,
                                                 call.target().stream);
                       }});
  }
  std::vector<Timing> timings = race(runners, arguments.seconds, Losers::keep);
  if (!call.signature().writes_nothing()) keep(timings);
  std::ranges::stable_sort(timings, {}, &Timing::median_ns);
  print_bench(report_of(call, plans.front()), timings, arguments.all, arguments.json);
}

void compile_command(const Arguments& arguments) {
  if (arguments.workload || arguments.bundle || !arguments.grid.empty() ||
      arguments.architectures.size() > 1) {
    return pack_command(arguments);
  }
  OpCall call(arguments);
  check_emit(arguments, call.target().info);
  // Source is most wanted when it does not compile.
  const Goal goal = arguments.emit == "source" ? Goal::lower : Goal::compile;
  const std::vector<PlannedCall> plans = plan_candidates(call, goal, arguments.all);
  std::vector<CompiledPart> parts = compiled_parts(call, plans, arguments.emit);
  if (const auto part = arguments.part) {
    if (*part < 1 || *part > std::ssize(parts)) {
      refuse("--part: {} is not from 1 to {}", *part, parts.size());
    }
    parts = {parts[*part - 1]};
  }

  if (!arguments.emit || arguments.json) {
    print_compilation(report_of(call, plans.front()), parts, arguments.json);
    return;
  }
  if (parts.size() > 1 && is_binary(*arguments.emit)) {
    warn(formatted("{} kernels follow one another; --part N prints one", parts.size()));
  }
  for (const CompiledPart& part : parts) print(*part.code);
}

}  // namespace accy::cli
