// A column store's work: sums by key, a join's search and distinct keys, beside NumPy and Polars.
// Keys are i64 and values f64, which is what NumPy's bincount takes without a conversion.
#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/python.hpp"

namespace accy::bench {
namespace {

Array<Index> keys_below(CpuContest& c, Index rows, Index limit) {
  return c.filled<Index>({rows}, [&] { return Index(c.random() % limit); });
}

Contender slow(Contender contender) {
  contender.slow = true;
  return contender;
}

// The time includes that to clear the sums, as the peers' does.
void sums_contest(CpuContest& c, Index rows, Index distinct) {
  const auto keys = keys_below(c, rows, distinct);
  const auto values = c.uniform<double>({rows});
  const auto sums = c.zeros<double>({distinct});
  c.accy.time = timed([=, &c] {
    c.runtime.run(Map{"0"}, {sums});
    c.runtime.run(Scatter{.combine = "sum"}, {values, keys, sums});
  });
  c.peers.push_back(in_python({.name = "NumPy",
                               .arrays = {{"keys", keys}, {"values", values}},
                               .run = fmt::format("np.bincount(keys, values, {})", distinct),
                               .ours = sums,
                               .tolerance = 1e-12},
                              c.threads));
  c.peers.push_back(slow(
      in_python({.name = "Polars",
                 .modules = "polars",
                 .arrays = {{"keys", keys}, {"values", values}},
                 .set_up = "frame = polars.DataFrame({'key': keys, 'value': values})\n"
                           "query = frame.lazy().group_by('key').agg(polars.col('value').sum())",
                 .run = "query.collect()",
                 .ours = sums,
                 .result = "np.bincount(*query.collect(), len(ours))",
                 .tolerance = 1e-12},
                c.threads)));
}

void search_contest(CpuContest& c, Index rows, Index length) {
  constexpr Index kRange = Index{1} << 40;
  const auto sorted = keys_below(c, length, kRange);
  c.runtime.run(Sort{}, {sorted, sorted});
  const auto queries = keys_below(c, rows, kRange);
  const auto places = c.zeros<Index>({rows});
  c.accy.time = c.running(SearchSorted{}, {sorted, queries, places});
  // NumPy takes so long that the check makes do with the result of its last run.
  c.peers.push_back(slow(in_python({.name = "NumPy",
                                    .arrays = {{"a", sorted}, {"v", queries}},
                                    .set_up = "last = []",
                                    .reset = "last.clear()",
                                    .run = "last.append(np.searchsorted(a, v))",
                                    .ours = places,
                                    .result = "last[0]"},
                                   c.threads)));
}

// accy's is a function of its Python package, so both allocate their results.
void unique_contest(CpuContest& c, Index rows, Index distinct, bool spread) {
  const auto pool = keys_below(c, distinct, Index{1} << 62);
  const auto keys = keys_below(c, rows, distinct);
  if (spread) c.runtime.run(Gather{}, {pool, keys, keys});
  const auto counting = [&](const char* name, const char* module) {
    return PythonCode{.name = name,
                      .modules = module,
                      .arrays = {{"keys", keys}},
                      .run = fmt::format("{}.unique(keys, return_counts=True)", module)};
  };
  PythonCode ours = counting("accy", "accy");
  ours.set_up =
      fmt::format("assert np.array_equal({}, np.unique(keys, return_counts=True))", ours.run);
  c.accy = in_python(ours, c.threads);
  c.peers.push_back(in_python(counting("NumPy", "numpy"), c.threads));
}

Problem sums_problem(Index rows, Index distinct) {
  return cpu_problem("sums by key", fmt::format("{} f64 by {} i64", rows, distinct), sums_contest,
                     rows, distinct);
}

Problem search_problem(Index rows, Index length) {
  return cpu_problem("searchsorted", fmt::format("{} i64 in {}", rows, length), search_contest,
                     rows, length);
}

// Keys that are `spread` lie all over the type's range, as hashes do. Others count from 0.
Problem unique_problem(Index rows, Index distinct, bool spread) {
  return cpu_problem("unique with counts",
                     fmt::format("{} i64 of {} {}", rows, distinct, spread ? "hashes" : "keys"),
                     unique_contest, rows, distinct, spread);
}

void list_columns(Problems& problems) {
  constexpr Index kRows = 10'000'000;
  for (const Index keys : {1'000, 1'000'000}) problems.push_back(sums_problem(kRows, keys));
  for (const Index length : {Index{1'000}, kRows})
    problems.push_back(search_problem(kRows, length));
  for (const Index keys : {1'000, 1'000'000})
    problems.push_back(unique_problem(kRows, keys, false));
  problems.push_back(unique_problem(kRows, 1'000'000, true));
}

Problem draw_columns(Generator& random, int number) {
  const Index rows = log_uniform(random, 1 << 12, 1 << 22);
  const Index keys = log_uniform(random, 2, rows);
  if (number % 3 == 0) return sums_problem(rows, keys);
  return number % 3 == 1 ? search_problem(rows, keys) : unique_problem(rows, keys, number % 2 == 1);
}

const Registration kColumns({"columns",
                             "sums by key, searches and distinct keys, beside NumPy and Polars",
                             list_columns, draw_columns});

}  // namespace
}  // namespace accy::bench
