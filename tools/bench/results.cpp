#include "tools/bench/results.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "support/file.hpp"
#include "support/text.hpp"
#include "tools/bench/measure.hpp"

namespace accy::bench {
namespace {

constexpr std::string_view kCsvHeader =
    "group,problem,threads,kind,machine,contender,version,role,median,unit,speed_up,low,high,rate,"
    "rate_unit,note";

std::string csv_line(std::vector<std::string> cells) {
  for (std::string& cell : cells) {
    if (cell.find_first_of(",\"\n") == std::string::npos) continue;
    cell = '"' + replaced(replaced(cell, "\n", " "), "\"", "\"\"") + '"';
  }
  return joined(cells, ",");
}

void print_cells(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = replaced(replaced(cell, "\n", " "), "|", "\\|");
  print_line(formatted("| {} |", joined(cells, " | ")));
}

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "";
}

// Three digits at least, and no exponent.
std::string figure(double value) {
  return formatted("{:.{}f}", value, value < 10 ? 2 : value < 100 ? 1 : 0);
}

// accy's time, its rate, and its speed-ups. A rehearsal works them out too, but shows none.
std::vector<std::string> figures_of(const Contest& contest) {
  if (contest.accy.rounds.empty()) return {"-", "-", "-"};
  const Quartiles time(contest.accy.rounds);
  std::vector<std::string> speed_ups;
  const Contender* fastest = fastest_peer(contest);
  for (const Contender& peer : contest.peers) {
    if (!peer.apart && &peer != fastest) continue;
    const Quartiles ratio = speed_up(contest, peer);
    speed_ups.push_back(formatted("{}x ({} to {}) {}", figure(ratio.median), figure(ratio.low),
                                  figure(ratio.high), peer.name));
  }
  const std::string median = contest.unit == "ns"
                                 ? duration_text(time.median)
                                 : formatted("{:.3g} {}", time.median, contest.unit);
  if (contest.simulated) return {"-", "-", "-"};
  return {formatted("{} ±{:.0f}%", median, 50 * (time.high - time.low) / time.median),
          contest.rate.empty() ? "" : figure(contest.work / time.median) + " " + contest.rate,
          joined(speed_ups, "; ")};
}

// The columns from `machine` on.
std::string csv_cells_of(const Contest& contest, const Contender& contender) {
  static const std::string processor = processor_name();
  const bool is_accy = &contender == &contest.accy;
  const bool has_time = !contender.rounds.empty() && !contest.failed;
  const auto number = [](bool known, double value) {
    return known ? formatted("{:.4g}", value) : "";
  };
  const Quartiles none({0});
  const double median = has_time ? Quartiles(contender.rounds).median : 0;
  const bool has_ratio = has_time && !is_accy;
  const Quartiles ratio = has_ratio ? speed_up(contest, contender) : none;
  const std::string note = has_time ? contest.note : contest.check + " " + contest.note;
  const char* role = contender.apart ? "apart" : "peer";
  return csv_line({contest.machine.empty() ? processor : contest.machine, contender.name,
                   is_accy ? ACCY_VERSION : contender.version, is_accy ? "accy" : role,
                   number(has_time, median), contest.unit, number(has_ratio, ratio.median),
                   number(has_ratio, ratio.low), number(has_ratio, ratio.high),
                   number(has_time && contest.work > 0, contest.work / median), contest.rate,
                   std::string(trimmed(is_accy ? note : ""))});
}

}  // namespace

void print_line(const std::string& text) {
  std::puts(text.c_str());
  std::fflush(stdout);
}

Results::Results(std::filesystem::path csv, std::string group, const Problems& all)
    : csv_(std::move(csv)), group_(std::move(group)) {
  const std::string old = exists(csv_) ? read_file(csv_, /*max_bytes=*/1 << 30) : "";
  if (!old.empty() && !old.starts_with(kCsvHeader)) {
    refuse("{} is not a file of benchmark results", in_quotes(csv_.string()));
  }
  for (const std::string_view line : split(trimmed(old.empty() ? kCsvHeader : old), '\n')) {
    const auto is_of = [&](const Problem& problem) {
      return line.starts_with(csv_line({group_, problem.name, ""}));
    };
    if (!line.starts_with(group_ + ',') || std::ranges::any_of(all, is_of)) {
      lines_.emplace_back(line);
    }
  }
  print_line(formatted("### {}\n", group_));
  print_line("| problem | threads | accy | rate | speed-up | check | note |");
  print_line("| --- | --- | --- | --- | --- | --- | --- |");
}

void Results::add(const Problem& problem, int threads, const Contest& contest) {
  const std::string key = csv_line({group_, problem.name, std::to_string(threads), ""});
  const std::string start = key + csv_line({problem.kind, ""});
  std::vector rows{start + csv_cells_of(contest, contest.accy)};
  for (const Contender& peer : contest.peers) rows.push_back(start + csv_cells_of(contest, peer));
  if (!csv_.empty()) save(key, rows);

  const std::vector<std::string> figures = figures_of(contest);
  print_cells({problem.name, std::to_string(threads), figures[0], figures[1], figures[2],
               contest.check, contest.note});
  if (contest.accy.rounds.empty() || contest.simulated || contest.failed) return;
  if (const Contender* peer = fastest_peer(contest)) {
    speed_ups_[{problem.kind, threads}].push_back(
        {speed_up(contest, *peer).median, problem.name, peer->name});
  }
}

// In the place of the old rows, or else after the group's last, so that the file keeps its order.
void Results::save(const std::string& key, const std::vector<std::string>& rows) {
  const auto has_key = [&](const std::string& line) { return line.starts_with(key); };
  const auto last = std::find_if(lines_.rbegin(), lines_.rend(), [&](const std::string& line) {
    return line.starts_with(group_ + ',');
  });
  const auto end = last == lines_.rend() ? lines_.end() : last.base();
  const auto place = std::find_if(lines_.begin(), end, has_key) - lines_.begin();
  std::erase_if(lines_, has_key);
  lines_.insert(lines_.begin() + place, rows.begin(), rows.end());
  write_file(csv_, joined(lines_, "\n") + '\n');
}

void Results::print_means() const {
  print_line("");
  for (const auto& [key, speed_ups] : speed_ups_) {
    double logarithms = 0;
    for (const SpeedUp& each : speed_ups) logarithms += std::log(each.ratio);
    print_line(formatted("- {}, {}, threads {}: mean {}x and worst {}x of {}", group_, key.first,
                         key.second, figure(std::exp(logarithms / double(speed_ups.size()))),
                         figure(std::ranges::min(speed_ups, {}, &SpeedUp::ratio).ratio),
                         speed_ups.size()));
  }
}

void Results::print_worst(int count) const {
  print_line("\n| worst problems | threads | speed-up | fastest peer |");
  print_line("| --- | --- | --- | --- |");
  for (auto [key, worst] : speed_ups_) {
    std::ranges::sort(worst, {}, &SpeedUp::ratio);
    worst.resize(std::min<std::size_t>(worst.size(), count));
    for (const SpeedUp& each : worst) {
      print_cells({each.problem, std::to_string(key.second), figure(each.ratio) + 'x', each.peer});
    }
  }
}

}  // namespace accy::bench
