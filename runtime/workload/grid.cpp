#include "runtime/workload/grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/workload/values.hpp"

namespace accy {
namespace {

constexpr double kMostGridPoints = 100'000;
constexpr double kLeastFactor = 1.05;
// Bisection stops below this ratio, which is two steps into a factor of 2.
constexpr double kFinestRatio = 1.3;

std::vector<Index> sizes_from(Index low, Index high, double factor) {
  std::vector<Index> sizes;
  auto size = double(low);
  while (size < double(high)) {
    const Index whole = std::llround(size);
    if (whole < high && (sizes.empty() || whole > sizes.back())) sizes.push_back(whole);
    size *= factor;
  }
  sizes.push_back(high);
  return sizes;
}

}  // namespace

bool is_size_letter(char c) {
  return ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) && c != 'x' && c != 'X';
}

Grid::Grid(CallArguments call) : call_(std::move(call)) {
  const std::string text = lowered(std::exchange(call_.grid, ""));
  for (const std::string_view item : split(text, ',')) {
    if (!trimmed(item).empty()) add_item(trimmed(item));
  }
  std::string used;
  for (const Bound& bound : bounds_) used += bound.letters;
  for (const auto& [field, letter] : call_.lettered_fields) used += letter;
  for (const char letter : used) {
    if (letters_.find(letter) != std::string::npos) continue;
    refuse("\"{}\" is neither a 64-bit integer nor a size that --grid gives a range", letter);
  }
  double count = 1;
  for (const std::vector<Index>& sizes : sizes_) count *= double(sizes.size());
  if (count > kMostGridPoints) {
    refuse("--grid has {} points, and the limit is {}", count, kMostGridPoints);
  }
}

void Grid::add_item(std::string_view item) {
  const std::vector<std::string_view> sides = split(item, '=');
  const std::string letters(trimmed(sides[0]));
  const std::vector<std::string_view> parts = split(sides.back(), ':');
  if (sides.size() != 2 || parts.size() > 2 || letters.empty() ||
      !std::ranges::all_of(letters, is_size_letter)) {
    refuse("--grid: {} is not like M=16..4096 or M=16..4096:4, with any letter but X",
           in_quotes(item));
  }
  const std::size_t dots = parts[0].find("..");
  const Index low = parse_integer("--grid", parts[0].substr(0, dots));
  const Index high =
      dots == std::string_view::npos ? low : parse_integer("--grid", parts[0].substr(dots + 2));
  const Scalar given = parts.size() == 2 ? parse_scalar("--grid", parts[1]) : Scalar(2);
  const double factor = given.imag() == 0 ? given.as<double>() : 0;
  if (low < 1 || high < low || high > kMaxBytes || !(factor >= kLeastFactor)) {
    refuse("--grid: {} needs sizes that rise from 1 or more, by a factor of {} or more",
           in_quotes(item), kLeastFactor);
  }
  if (letters.size() > 1) return bounds_.push_back({letters, low, high});
  if (letters_.find(letters) != std::string::npos) refuse("--grid has {} twice", letters);
  letters_ += letters;
  sizes_.push_back(sizes_from(low, high, factor));
}

bool Grid::within_bounds(const Point& point) const {
  return std::ranges::all_of(bounds_, [&](const Bound& bound) {
    double product = 1;
    for (const char letter : bound.letters) product *= double(point[letters_.find(letter)]);
    return product >= double(bound.low) && product <= double(bound.high);
  });
}

std::vector<Grid::Point> Grid::points() const {
  Dims counts;
  for (const std::vector<Index>& sizes : sizes_) counts.push_back(std::ssize(sizes));
  std::vector<Point> all;
  for_each_index(counts, [&](const Dims& index) {
    Point point;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      point.push_back(sizes_[axis][index[axis]]);
    }
    if (within_bounds(point)) all.push_back(std::move(point));
  });
  if (all.empty()) refuse("--grid has no point within its bounds");
  return all;
}

std::vector<Grid::Point> Grid::successors(const Point& point) const {
  std::vector<Point> all;
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    const auto next = std::ranges::upper_bound(sizes_[axis], point[axis]);
    if (next == sizes_[axis].end()) continue;
    Point neighbour = point;
    neighbour[axis] = *next;
    if (within_bounds(neighbour)) all.push_back(std::move(neighbour));
  }
  return all;
}

std::optional<Grid::Point> Grid::midpoint(const Point& low, const Point& high) {
  const std::size_t axis = std::ranges::mismatch(low, high).in1 - low.begin();
  const auto from = double(low[axis]);
  const auto to = double(high[axis]);
  // As round as the sizes of applications, whose rows keep their alignment.
  const auto step = std::max<Index>(1, std::bit_floor(std::uint64_t(low[axis])) / 4);
  Point middle = low;
  middle[axis] = std::llround(std::sqrt(from * to) / double(step)) * step;
  if (to < kFinestRatio * from || middle[axis] <= low[axis] || middle[axis] >= high[axis])
    return {};
  return middle;
}

std::string Grid::spelled_out(const std::string& spec, const Point& point) const {
  const std::size_t colon = spec.find(':');
  if (colon == std::string::npos || !parse_dtype(lowered(spec.substr(0, colon)))) return spec;
  const std::string sizes = lowered(spec.substr(colon));
  const auto joins = [&](std::size_t i) {
    return i < sizes.size() && (is_size_letter(sizes[i]) || (sizes[i] >= '0' && sizes[i] <= '9'));
  };
  std::string text = spec.substr(0, colon);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    // "2M" and "MN" are left as they are, to be refused, and not read as strings of digits.
    const std::size_t axis =
        joins(i - 1) || joins(i + 1) ? std::string::npos : letters_.find(sizes[i]);
    text += axis != std::string::npos ? std::to_string(point[axis]) : std::string{sizes[i]};
  }
  return text;
}

CallArguments Grid::call_at(const Point& point) const {
  CallArguments call = call_;
  if (point.empty()) return call;
  for (std::string& spec : call.inputs) spec = spelled_out(spec, point);
  for (std::string& spec : call.output_specs) spec = spelled_out(spec, point);
  if (call.initial) call.initial = spelled_out(*call.initial, point);
  for (const auto& [field, letter] : std::exchange(call.lettered_fields, {})) {
    call.op.set(field, point[letters_.find(letter)]);
  }
  return call;
}

std::optional<Signature> signature_at(const Grid& grid, const Grid::Point& point,
                                      const DeviceInfo& device) try {
  Signature signature = signature_of(grid.call_at(point), device);
  return signature.writes_nothing() ? std::nullopt : std::optional(std::move(signature));
} catch (const Error& error) {
  if (error.code() != ErrorCode::invalid_argument || point.empty()) throw;
  return std::nullopt;
}

std::vector<std::pair<Grid::Point, Signature>> signatures_of(const Grid& grid,
                                                             const DeviceInfo& device) {
  const std::vector<Grid::Point> points = grid.points();
  std::vector<std::pair<Grid::Point, Signature>> all;
  for (const Grid::Point& point : points) {
    if (auto signature = signature_at(grid, point, device)) {
      all.emplace_back(point, std::move(*signature));
    }
  }
  if (all.empty() && !points.back().empty()) signature_of(grid.call_at(points.back()), device);
  return all;
}

}  // namespace accy
