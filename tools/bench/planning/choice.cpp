// How well accy chooses on the CPU, and what choosing costs.
#include <cstdlib>

#include "accy/ops/matmul.hpp"
#include "runtime/tuning/online.hpp"
#include "support/file.hpp"
#include "tools/bench/peers/library.hpp"
#include "tools/bench/planning/candidates.hpp"
#include "tools/bench/planning/grids.hpp"

namespace accy::bench {
namespace {

// The model chooses, unless ACCY_TABLE names a table or ACCY_TUNE asks for tuning. The results of
// that are kept out of the other groups' cache.
Config choosing(int threads) {
  const bool tunes = std::getenv("ACCY_TUNE") != nullptr;
  return {.cache_dir = build_folder() / (tunes ? "bench-tuned" : "bench-cache"),
          .tune = tunes ? std::nullopt : std::optional(Tune::off),
          .threads = threads};
}

Context& cpu_context(int threads) {
  static auto* const contexts = new std::map<int, Context>;
  return contexts->try_emplace(threads, choosing(threads)).first->second;
}

// Near a point of one of the grids. Applications favour round sizes, so half are multiples of 16.
Problem draw_choice(Generator& random, int number) {
  static const std::vector<Grid> grids =
      grids_of(read_file(ACCY_SOURCE_DIR "/tools/bench/planning/choice.txt", 1 << 20));
  const Grid& grid = grids[number % grids.size()];
  const std::vector<Grid::Point> points = grid.points();
  Grid::Point point = points[random() % points.size()];
  for (Index& size : point) {
    size = log_uniform(random, (3 * size + 3) / 4, 4 * size / 3);
    if (size >= 16 && random() % 2 == 0) size = (size + 8) / 16 * 16;
  }
  Context& any = cpu_context(1);
  const DeviceInfo& device = any.backend(cpu())->info();
  const Signature call = signature_at(grid, point, device).value();
  const auto set_up = [call](const Setting& setting) {
    Context& context = cpu_context(setting.threads);
    const Target target(context.backend(cpu()));
    PlannedCall planned = plan_call(context, call, target.info, {});
    if (needs_tuning(context, planned, target)) tune_misses(context, planned, target);
    auto contest = std::make_unique<CandidateContest>(context, call, target, planned.choice.kernel,
                                                      seeded_subject(call, target));
    contest->effort = {.sample_ns = 300e3, .most_rounds = 31, .seconds = 0.3};
    return contest;
  };
  return {std::string(call.op.view().name), name_of(call, device), set_up,
          [call, &any, &device] { compile_ahead(any, call, device, Candidates::all); }};
}

// The seed is kept for published figures, so fit nothing to these problems: use 'random choice'.
void list_choices(Problems& problems) {
  Generator random(20261225);
  for (int i = 0; i < 195; ++i) problems.push_back(draw_choice(random, i));
}

constexpr Index kSide = 256;

// All its rows are of the class of the product that is timed, which leaves the most for the search
// for the nearest to do.
std::filesystem::path write_large_table(int threads) {
  Context& context = cpu_context(threads);
  const DeviceInfo& device = context.backend(cpu())->info();
  const Signature call =
      Signature::of_layouts(context.family("matmul"), OwnedOp(Matmul{}).view(),
                            std::vector(3, Layout::row_major(DType::f32, {kSide, kSide})), device);
  const Analysis analysis(call, device);
  Table table;
  Generator random(1);
  for (TuningKey key = analysis.key(); table.size() < 100'000;) {
    for (int i = 0; i < 3; ++i) key.extents[i] = log_uniform(random, 1, 8192);
    if (key != analysis.key()) table[key] = {analysis.predicted_best().name, 1000, 1100, 9};
  }
  std::filesystem::path file = build_folder() / "bench-large.aqt";
  write_table(file, table);
  return file;
}

// Making a runtime, and its first product from a filled cache.
Timer first_product(const Config& config) {
  return [=](int /*runs*/) {
    std::vector<float> memory(2 * kSide * kSide, 1);
    const Tensor a = view(memory.data(), {kSide, kSide});
    const Tensor c = view(memory.data() + a.size(), a.shape());
    std::optional<Runtime> runtime;
    return timed([&] { runtime.emplace(config).run(Matmul{}, {a, a, c}); })(1);
  };
}

void list_choosing_costs(Problems& problems) {
  const auto add = [&](const char* name, void (*change)(Config&)) {
    problems.push_back({name, name, [=](const Setting& setting) {
                          Config config{.cache_dir = build_folder() / "bench-first-product",
                                        .tune = Tune::off,
                                        .threads = setting.threads};
                          remove_all(*config.cache_dir);
                          auto contest = std::make_unique<Contest>();
                          contest->effort.sample_ns = 0;
                          contest->peers.push_back({"accy without", "", first_product(config)});
                          change(config);
                          contest->accy.time = first_product(config);
                          return contest;
                        }});
  };
  add("tuning in the background", [](Config& config) { config.tune = Tune::background; });
  add("a table of 100000 rows",
      [](Config& config) { config.tables = {write_large_table(*config.threads)}; });
}

const Registration kChoice({.name = "choice",
                            .about = "the chosen kernel, beside every candidate",
                            .list = list_choices,
                            .draw = draw_choice,
                            .on_request = true});
const Registration kChoosing({.name = "choosing",
                              .about = "what a table or background tuning adds to a first call",
                              .list = list_choosing_costs,
                              .on_request = true});

}  // namespace
}  // namespace accy::bench
