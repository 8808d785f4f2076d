// A call whose sizes are letters, swept over a logarithmic grid.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/workload/call.hpp"

namespace accy {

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

// Nothing if the op refuses these sizes, or has nothing to write.
std::optional<Signature> signature_at(const Grid& grid, const Grid::Point& point,
                                      const DeviceInfo& device);
// Those of the points at which there is one. Refuses a grid that the op refuses throughout.
std::vector<std::pair<Grid::Point, Signature>> signatures_of(const Grid& grid,
                                                             const DeviceInfo& device);

}  // namespace accy
