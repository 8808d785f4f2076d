// A call whose sizes are letters, swept over a logarithmic grid.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/cli/arguments.hpp"

namespace accy::cli {

// Any but x, which separates sizes. Case does not count.
bool is_size_letter(char c);

class Grid {
 public:
  using Point = std::vector<Index>;  // a size for each letter

  // Reads call.grid, whose items are "M=LOW..HIGH", "M=LOW..HIGH:FACTOR", "M=SIZE", or
  // "MN=LOW..HIGH" to bound a product. Without one, the call is the only point.
  explicit Grid(CallArguments call);

  // In lexicographic order.
  std::vector<Point> points() const;
  // The next point along each axis.
  std::vector<Point> successors(const Point& point) const;
  // Between two points that differ on one axis, unless they are close.
  static std::optional<Point> midpoint(const Point& low, const Point& high);

  CallArguments call_at(const Point& point) const;

 private:
  struct Bound {
    std::string letters;
    Index low;
    Index high;
  };

  void add_item(std::string_view item);
  bool within_bounds(const Point& point) const;
  std::string spelled_out(const std::string& spec, const Point& point) const;

  CallArguments call_;
  std::string letters_;
  std::vector<std::vector<Index>> sizes_;  // for each letter
  std::vector<Bound> bounds_;
};

}  // namespace accy::cli
