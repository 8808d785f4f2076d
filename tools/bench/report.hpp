// The results, as Markdown on standard output.
#pragma once

#include <string>

#include "tools/bench/measure.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {

// The machine, the peers' versions, and how to read the tables.
void print_preamble(int threads);
void print_table_head(const std::string& group);
void print_rows(const Problem& problem, const Contest& contest, const Timings& timings);

}  // namespace accy::bench
