// Each prints its report, and throws if it failed.
#pragma once

#include "tools/cli/arguments.hpp"

namespace accy::cli {

void run_command(const Arguments& arguments);
void explain_command(const Arguments& arguments);
void bench_command(const Arguments& arguments);
void tune_command(const Arguments& arguments);
void compile_command(const Arguments& arguments);
// What compile_command does for a workload, a grid, a bundle or several architectures.
void pack_command(const Arguments& arguments);
void fit_command(const Arguments& arguments);

void table_show_command(const Arguments& arguments);
void table_merge_command(const Arguments& arguments);
void table_export_command(const Arguments& arguments);
void cache_info_command(const Arguments& arguments);
void cache_list_command(const Arguments& arguments);
void cache_verify_command(const Arguments& arguments);
void cache_clear_command(const Arguments& arguments);

void devices_command(const Arguments& arguments);
void selftest_command(const Arguments& arguments);

}  // namespace accy::cli
