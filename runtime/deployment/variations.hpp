// Calls that an application may make if it has made some: the same outline at random sizes and
// alignments. The sizes favour those at which kernels change, such as 0, 1 and short rows.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/call/outline.hpp"

namespace accy {

class Variations {
 public:
  // How far a variation is from the call.
  enum class Kinship {
    one_size,  // as when a batch or a sequence grows
    sizes,     // any extents and alignments
    layout,    // also other gaps between rows, and other guesses at which axes of 1 broadcast
  };
  struct Variation {
    Signature call;
    Kinship kinship;
    // Whether kernels in their usual form are so many that a bundle cannot have this call's.
    bool needs_general_form;
  };

  // The outlines have one text, and outlive this.
  Variations(std::span<const Outline> outlines, const DeviceInfo& device, std::uint64_t seed);

  // Nothing if the op refuses what was drawn.
  std::optional<Variation> next();
  // The last variation showed something new, so later ones are often drawn near it.
  void dwell();

 private:
  struct Draw {
    Outline outline;  // with the extents that were recorded
    std::vector<Index> extents;
    Kinship kinship;
  };

  Draw draw_recorded();
  Index draw_extent(const std::vector<Index>& others);
  void redraw(Draw& draw, std::size_t label);
  void tie_twins(Draw& draw) const;
  void vary_layout(Outline& outline);
  void vary_alignment(Signature& call);

  std::span<const Outline> recorded_;
  DeviceInfo device_;
  Random random_;
  Draw last_;
  // The labels of which every extent has its own kernel, as attention's features do.
  std::vector<std::size_t> built_in_;
  std::vector<Draw> fruitful_;
  std::vector<Draw> neighbours_;  // of those, and not yet tried
};

}  // namespace accy
