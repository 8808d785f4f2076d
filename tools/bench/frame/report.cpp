#include "tools/bench/frame/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

namespace accy::bench {
namespace {

std::string threads_text(int threads) {
  return fmt::format("{} thread{}", threads, threads == 1 ? "" : "s");
}

std::string time_and_rate(const Result& result) {
  const double ns = median(result.accy);
  const std::string time = ns < 1e3   ? figure(ns) + " ns"
                           : ns < 1e6 ? figure(ns / 1e3) + " us"
                                      : figure(ns / 1e6) + " ms";
  const std::string rate = fmt::format(", {} {}", figure(result.work / ns), result.rate);
  return time + (result.rate.empty() ? "" : rate);
}

std::string speed_ups_text(const Result& result, std::string_view separator) {
  std::vector<std::string> parts;
  for (const SpeedUp& speed_up : speed_ups(result)) {
    parts.push_back(fmt::format("{}x ({} to {}) {}", figure(speed_up.median),
                                figure(speed_up.least), figure(speed_up.most),
                                speed_up.peer->name));
  }
  return fmt::to_string(fmt::join(parts, separator));
}

std::string target_text(const Target& target) {
  std::vector<std::string> parts;
  if (target.mean > 0) parts.push_back(fmt::format("mean {}x", target.mean));
  if (target.floor > 0) parts.push_back(fmt::format("each {:.3}x", target.floor));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string group_table(const Results& results, const std::string& group) {
  std::set<int> thread_counts;
  std::vector<std::string> names;
  for (const Result& result : results.problems) {
    if (result.group != group) continue;
    thread_counts.insert(result.threads);
    if (std::ranges::count(names, result.name) == 0) names.push_back(result.name);
  }
  std::string text = fmt::format("\n### {}\n\n| problem |", group);
  for (const int threads : thread_counts) {
    text += fmt::format(" accy, {} | speed-up |", threads_text(threads));
  }
  text += "\n| --- |";
  for (std::size_t i = 0; i < thread_counts.size(); ++i) text += " --- | --- |";
  for (const std::string& name : names) {
    text += fmt::format("\n| {} |", name);
    for (const int threads : thread_counts) {
      const auto found = std::ranges::find_if(results.problems, [&](const Result& result) {
        return result.group == group && result.name == name && result.threads == threads;
      });
      text += found == results.problems.end() ? " | |"
                                              : fmt::format(" {} | {} |", time_and_rate(*found),
                                                            speed_ups_text(*found, "<br>"));
    }
  }
  return text + "\n";
}

}  // namespace

std::string figure(double value) {
  return fmt::format("{:.{}f}", value, value < 10 ? 2 : value < 100 ? 1 : 0);
}

std::string progress_line(const Result& result) {
  return fmt::format("{}: {}, {}: {}; {}\n", result.group, result.name,
                     threads_text(result.threads), time_and_rate(result),
                     speed_ups_text(result, "; "));
}

std::string summary(const Results& results) {
  std::string text;
  for (const auto& [name, version] : results.about) {
    text += fmt::format("- {}: {}\n", name, version.empty() ? "missing, so not compared" : version);
  }
  text +=
      "\n| problems | against | threads | count | geometric mean | worst | target | |\n"
      "| --- | --- | --- | --- | --- | --- | --- | --- |\n";
  for (const Verdict& verdict : verdicts(results)) {
    text +=
        fmt::format("| {} | {} | {} | {} | {}x | {}x ({}) | {} | {} |\n", verdict.target.problems,
                    verdict.target.against, verdict.threads, verdict.speed_ups.size(),
                    figure(verdict.mean()), figure(verdict.worst), verdict.worst_problem,
                    target_text(verdict.target), verdict.met() ? "met" : "**missed**");
  }
  return text;
}

std::string tables(const Results& results) {
  std::string text;
  std::set<std::string> done;
  for (const Result& result : results.problems) {
    if (done.insert(result.group).second) text += group_table(results, result.group);
  }
  return text;
}

void write_report(const std::filesystem::path& file, const std::string& text) {
  constexpr std::string_view kBegin = "<!-- bench -->";
  std::ostringstream old;
  old << std::ifstream(file).rdbuf();
  std::string page = old.str();
  const std::size_t begin = page.find(kBegin);
  const std::size_t end = page.find("<!-- /bench -->", begin);
  if (begin == std::string::npos) {
    page = text;
  } else if (end == std::string::npos) {
    throw std::runtime_error(file.string() + " has <!-- bench --> but no <!-- /bench --> after it");
  } else {
    page.replace(begin + kBegin.size(), end - begin - kBegin.size(), "\n" + text);
  }
  if (!(std::ofstream(file) << page << std::flush)) {
    throw std::runtime_error("cannot write " + file.string());
  }
}

}  // namespace accy::bench
