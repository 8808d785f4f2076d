#include "tools/bench/frame/results.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace accy::bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, problems, against, mean, floor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PeerResult, name, target, rounds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, group, name, threads, work, rate, accy, peers)

namespace {

bool same_target(const Target& a, const Target& b) {
  return !a.problems.empty() && a.problems == b.problems && a.against == b.against;
}

SpeedUp speed_up_over(const PeerResult& peer, const Rounds& ours) {
  Rounds ratios;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    ratios.push_back(peer.rounds[i % peer.rounds.size()] / ours[i]);
  }
  const auto [least, most] = std::ranges::minmax(ratios);
  return {&peer, median(ratios), least, most};
}

}  // namespace

double median(Rounds values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<SpeedUp> speed_ups(const Result& result) {
  std::vector<SpeedUp> all;
  for (const PeerResult& peer : result.peers) {
    const SpeedUp speed_up = speed_up_over(peer, result.accy);
    const auto rival = std::ranges::find_if(
        all, [&](const SpeedUp& other) { return same_target(other.peer->target, peer.target); });
    if (rival == all.end()) {
      all.push_back(speed_up);
    } else if (speed_up.median < rival->median) {
      *rival = speed_up;
    }
  }
  return all;
}

double Verdict::mean() const {
  double logarithms = 0;
  for (const double speed_up : speed_ups) logarithms += std::log(speed_up);
  return std::exp(logarithms / static_cast<double>(speed_ups.size()));
}

std::vector<Verdict> verdicts(const Results& results) {
  std::vector<Verdict> all;
  for (const Result& result : results.problems) {
    for (const SpeedUp& speed_up : speed_ups(result)) {
      const Target& target = speed_up.peer->target;
      if (target.problems.empty()) continue;
      const auto is_like = [&](const Verdict& other) { return same_target(other.target, target); };
      auto verdict = std::ranges::find_if(all, [&](const Verdict& other) {
        return is_like(other) && other.threads == result.threads;
      });
      if (verdict == all.end()) {
        const auto last_like = std::find_if(all.rbegin(), all.rend(), is_like);
        verdict = all.insert(last_like == all.rend() ? all.end() : last_like.base(),
                             {target, result.threads});
      }
      if (verdict->speed_ups.empty() || speed_up.median < verdict->worst) {
        verdict->worst = speed_up.median;
        verdict->worst_problem = result.group + ": " + result.name;
      }
      verdict->speed_ups.push_back(speed_up.median);
    }
  }
  return all;
}

void add_result(Results& results, Result result) {
  const auto earlier = std::ranges::find_if(results.problems, [&](const Result& other) {
    return other.group == result.group && other.name == result.name &&
           other.threads == result.threads;
  });
  (earlier == results.problems.end() ? results.problems.emplace_back() : *earlier) =
      std::move(result);
}

void append_result(const std::filesystem::path& file, const Result& result,
                   const std::map<std::string, std::string>& about) {
  nlohmann::json line = result;
  line["about"] = about;
  if (!(std::ofstream(file, std::ios::app) << line.dump() << '\n' << std::flush)) {
    throw std::runtime_error("cannot write " + file.string());
  }
}

void load_results(const std::filesystem::path& file, Results& into) {
  std::ifstream stream(file);
  if (!stream) throw std::runtime_error("cannot read " + file.string());
  int number = 0;
  for (std::string text; std::getline(stream, text);) {
    ++number;
    if (text.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      const auto line = nlohmann::json::parse(text);
      auto result = line.get<Result>();
      const auto untimed = [](const PeerResult& peer) { return peer.rounds.empty(); };
      if (result.accy.empty() || std::ranges::any_of(result.peers, untimed)) {
        throw std::runtime_error("a contender has no rounds");
      }
      for (const auto& [name, version] : line.at("about").items()) into.about[name] = version;
      add_result(into, std::move(result));
    } catch (const std::exception& error) {
      throw std::runtime_error(file.string() + ":" + std::to_string(number) + ": " + error.what());
    }
  }
}

}  // namespace accy::bench
