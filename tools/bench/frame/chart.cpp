// One row for each target: a dot for each problem, on a logarithmic axis of speed-ups.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tools/bench/frame/report.hpp"

namespace accy::bench {
namespace {

constexpr int kChartWidth = 920;
constexpr int kAxisLeft = 400;
constexpr int kAxisTop = 44;
constexpr int kRowHeight = 26;
constexpr int kLeastOctave = -2;
constexpr int kMostOctave = 5;
constexpr const char* kOneThreadColour = "#0072b2";
constexpr const char* kAllThreadsColour = "#d55e00";

double position_of(double speed_up) {
  const double octave = std::clamp<double>(std::log2(speed_up), kLeastOctave, kMostOctave);
  return kAxisLeft +
         (octave - kLeastOctave) * (kChartWidth - kAxisLeft - 24) / (kMostOctave - kLeastOctave);
}

std::string svg_text(double x, int y, const char* anchor, std::string_view text,
                     const char* colour = "#222") {
  std::string escaped;
  for (const char c : text) escaped += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string(1, c);
  return fmt::format("<text x='{:.0f}' y='{}' text-anchor='{}' fill='{}'>{}</text>\n", x, y, anchor,
                     colour, escaped);
}

std::string svg_upright(double x, int top, int bottom, const char* colour, int width) {
  return fmt::format("<path d='M{:.1f} {}V{}' stroke='{}' stroke-width='{}'/>\n", x, top, bottom,
                     colour, width);
}

// One thread goes above the row's middle, and more below it.
std::string svg_marks(const Verdict& verdict, int middle) {
  const char* colour = verdict.threads == 1 ? kOneThreadColour : kAllThreadsColour;
  const int y = middle + (verdict.threads == 1 ? -5 : 5);
  std::string text = fmt::format("<g fill='{}' fill-opacity='.45'>", colour);
  for (const double speed_up : verdict.speed_ups) {
    text += fmt::format("<circle cx='{:.1f}' cy='{}' r='3'/>", position_of(speed_up), y);
  }
  return text + "</g>\n" + svg_upright(position_of(verdict.mean()), y - 5, y + 5, colour, 3);
}

}  // namespace

std::string chart(const Results& results) {
  std::string rows;
  std::string label;
  int middle = kAxisTop - kRowHeight / 2;
  for (const Verdict& verdict : verdicts(results)) {
    const Target& target = verdict.target;
    if (const std::string next = target.problems + " vs " + target.against; next != label) {
      label = next;
      middle += kRowHeight;
      rows += svg_text(kAxisLeft - 12, middle + 4, "end", label);
      rows += svg_upright(position_of(std::max(target.mean, target.floor)), middle - 11,
                          middle + 11, "#000", 1);
    }
    rows += svg_marks(verdict, middle);
  }
  const int bottom = middle + kRowHeight / 2;
  std::string text = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {} {}' font-family='sans-serif' "
      "font-size='12'>\n<rect width='100%' height='100%' fill='#fff'/>\n",
      kChartWidth, bottom + 28);
  text += svg_text(kChartWidth - 12, 16, "end",
                   "accy's speed-up over the fastest peer. Dots are problems, bars their geometric "
                   "means, black lines the targets.");
  text += svg_text(kChartWidth - 100, 33, "end", "one thread", kOneThreadColour);
  text += svg_text(kChartWidth - 12, 33, "end", "all threads", kAllThreadsColour);
  for (int octave = kLeastOctave; octave <= kMostOctave; ++octave) {
    const double speed_up = std::exp2(octave);
    text +=
        svg_upright(position_of(speed_up), kAxisTop, bottom, octave == 0 ? "#aaa" : "#e8e8e8", 1);
    text += svg_text(position_of(speed_up), bottom + 16, "middle",
                     fmt::format("{}x{}", speed_up, octave == kMostOctave ? "+" : ""));
  }
  return text + rows + "</svg>\n";
}

}  // namespace accy::bench
