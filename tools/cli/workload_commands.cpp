// The commands on many calls: accy tune, and accy compile for a workload, a grid or a bundle.
#include <algorithm>
#include <stdexcept>

#include "runtime/deployment/pack.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/grid.hpp"
#include "runtime/workload/text.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/environment.hpp"
#include "tools/cli/input.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/table_file.hpp"

namespace accy::cli {
namespace {

// Whether a line's inputs have a letter for a size that its --grid gives no range.
bool lacks_a_range(const WorkloadLine& line) {
  const std::string grid = replaced("," + lowered(line.call.grid), " ", "");
  return std::ranges::any_of(line.call.inputs, [&](const std::string& spec) {
    return std::ranges::any_of(lowered(spec.substr(spec.find(':'))), [&](char letter) {
      return is_size_letter(letter) && grid.find(formatted(",{}=", letter)) == std::string::npos;
    });
  });
}

// The op's own grid, with what the command says instead of what that says.
std::vector<WorkloadLine> default_grid(const Arguments& arguments) {
  const Family::Info& info = arguments.family->info();
  if (info.grid.empty()) refuse("give its inputs, as it has no grid of its own");
  std::vector<WorkloadLine> lines;
  for (const std::string_view text : split(info.grid, '\n')) {
    CallArguments call = parse_call(split_words(formatted("{} {}", info.name, text)));
    for (const std::size_t field : arguments.given_fields) {
      call.op.set(field, arguments.op.view().fields[field]);
      std::erase_if(call.lettered_fields, [&](const auto& item) { return item.first == field; });
    }
    std::ranges::copy(arguments.lettered_fields, std::back_inserter(call.lettered_fields));
    if (arguments.dtype) call.dtype = arguments.dtype;
    if (!arguments.grid.empty()) call.grid = arguments.grid;
    call.in_place = arguments.in_place;
    call.prepared = arguments.prepared;
    lines.push_back({formatted("its grid {}", in_quotes(text)), std::move(call)});
  }
  // The command's own ranges need not be for every line. If they suit none, that is refused later.
  if (!std::ranges::all_of(lines, lacks_a_range)) std::erase_if(lines, lacks_a_range);
  return lines;
}

// From --workload, else OP TENSOR..., else the grid of OP. `gpu` serves where none is numbered.
Workload workload_of(const Arguments& arguments, Context& context, int gpu = 0) {
  WorkloadFile file;
  if (arguments.workload) {
    if (!arguments.grid.empty()) refuse("in a workload, --grid belongs on a line");
    file = as_bad_input([&] { return read_workload(*arguments.workload); });
  } else if (arguments.inputs.empty()) {
    file.lines = default_grid(arguments);
  } else {
    file.lines = {{"", arguments}};
  }
  for (WorkloadLine& line : file.lines) {
    line.call.deterministic |= arguments.deterministic;
    line.naming_origin([&] { replace_files_with_specs(line.call); });
  }
  std::optional<Device> device = arguments.device;
  if (device == cuda() && !arguments.device_is_numbered) device = cuda(gpu);
  return assign_targets(context, std::move(file), {arguments.architectures, device, gpu});
}

std::filesystem::path table_for(const std::filesystem::path& pattern, Shard shard) {
  return replaced(pattern.native(), "%r", std::to_string(shard.index));
}

}  // namespace

void tune_command(const Arguments& arguments) {
  if (arguments.outputs.size() > 1) refuse("tune takes one -o, not {}", arguments.outputs.size());
  const auto dispatcher = make_dispatcher();
  Context& context = dispatcher->context();
  const std::optional<Rank> rank = launcher_rank();
  const Workload workload = workload_of(arguments, context, rank ? rank->gpu() : 0);
  const bool single = !arguments.inputs.empty() && arguments.grid.empty() && !arguments.shard;
  const Shard shard =
      arguments.shard.value_or(rank && !single ? Shard{rank->index, rank->count} : Shard{});

  std::optional<TableFile> table;
  if (!arguments.outputs.empty()) table.emplace(table_for(arguments.outputs.front(), shard));
  const bool has_cache = context.store.folder().has_value();
  if (!has_cache && !table) warn("the cache is off and there is no -o, so no result is kept");
  ProgressBar progress;
  if (!single) ProgressBar::catch_interrupts();

  // Without a cache, the table is all that an earlier run has left.
  const SweepOptions options{shard, arguments.again, single, arguments.times,
                             table && !has_cache ? table->read() : Table{}};
  TuneReport report{tune_workload(context, workload, options, progress), shard.index, shard.count,
                    context.stats()};
  progress.erase();
  Table winners;
  for (const TunedProblem& problem : report.problems) {
    if (problem.result && problem.result->winner) winners[problem.key] = *problem.result->winner;
  }
  // The report comes first, so that failing to print it leaves no file.
  if (table) report.table = table->stage(winners);
  print_tuning(report, arguments.json);
  if (table) table->publish();
  if (progress.is_interrupted()) {
    throw std::runtime_error(
        "interrupted; what was measured is kept, and the same command resumes");
  }
}

void pack_command(const Arguments& arguments) {
  if (arguments.emit || arguments.part) {
    refuse("--emit is for one call and one architecture, without --bundle");
  }
  const auto dispatcher = make_dispatcher();
  Context& context = dispatcher->context();
  const Workload workload = workload_of(arguments, context);
  if (workload.items.empty()) refuse("{} has no calls", in_quotes(arguments.workload->native()));
  std::optional<OutputFiles> file;
  if (arguments.bundle) file.emplace(std::span(&*arguments.bundle, 1));

  ProgressBar progress;
  const PackOptions options{.every_size = arguments.bundle && !arguments.given_sizes,
                            .all_candidates = arguments.all};
  const Bundle bundle =
      compile_bundle(context, list_kernels(context, workload, options, progress), progress);
  progress.erase();
  const std::string bytes = file ? serialize_bundle(bundle) : "";
  if (file) file->stage(0, {bytes}, FileUse::code);
  print_pack(bundle, arguments.bundle, bytes.size(), context.stats(), arguments.json);
  if (file) file->publish();
}

}  // namespace accy::cli
