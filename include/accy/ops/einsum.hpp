#pragma once

#include "accy/op.hpp"

namespace accy {

// How Einsum searches for the order in which to contract its operands.
enum class Strategy { automatic, left_to_right, greedy, beam, anytime, optimal };

// Tensors `operands..., out`. NumPy's einsum, with digits as labels too.
struct Einsum {
  std::string_view equation = "";
  Strategy strategy = Strategy::automatic;
  std::int64_t beam_width = 64;
  std::int64_t auto_beam_width = 256;
  std::int64_t exact_state_limit = 262144;
  std::int64_t memory_limit = 0;
};

template <>
struct detail::EnumTraits<Strategy> {
  static constexpr std::string_view names[] = {"auto", "left-to-right", "greedy",
                                               "beam", "anytime",       "optimal"};
};

template <>
struct detail::OpTraits<Einsum> {
  static constexpr std::string_view name = "einsum";
  static constexpr std::tuple fields{
      Field{"equation", &Einsum::equation, "Labels of each operand's axes, as in ij,jk->ik"},
      Field{"strategy", &Einsum::strategy, "How to search for the order of contraction"},
      Field{"beam_width", &Einsum::beam_width, "Partial paths that beam and anytime keep"},
      Field{"auto_beam_width", &Einsum::auto_beam_width, "Most partial paths that auto keeps"},
      Field{"exact_state_limit", &Einsum::exact_state_limit,
            "Most subsets of the operands that an exact search may visit"},
      Field{"memory_limit", &Einsum::memory_limit,
            "Most bytes of intermediates and copies at one time; 0 for no limit"}};
};

}  // namespace accy
