// The results, for people.
#pragma once

#include <filesystem>
#include <string>

#include "tools/bench/frame/results.hpp"

namespace accy::bench {

// Three digits, or all of those before the point.
std::string figure(double value);

// One line, to follow a run as it goes.
std::string progress_line(const Result& result);
// Markdown: the machine and the peers' versions, and how each target fared.
std::string summary(const Results& results);
// Markdown: a table for each group of problems.
std::string tables(const Results& results);
// SVG: every problem's speed-up, by target.
std::string chart(const Results& results);

// If the file has the lines `<!-- bench -->` and `<!-- /bench -->`, the text takes the place of
// what lies between them. Otherwise it takes the place of the whole file.
void write_report(const std::filesystem::path& file, const std::string& text);

}  // namespace accy::bench
