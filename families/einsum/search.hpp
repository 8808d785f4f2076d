// The searches for a path. Their work is counted and never timed, so a network has one answer.
#pragma once

#include "accy/ops/einsum.hpp"
#include "families/einsum/network.hpp"

namespace accy::einsum {

// Refuses settings out of range, and an exact search of that many operands that would pass them.
void check_search(const Einsum& op, int operands);

// By the op's strategy. The steps are in the order to run them.
Path find_path(const Network& network, const Einsum& op);

// The cheapest way to multiply `leaves` into `root`, outer products included, if it costs less than
// `bound`. It takes 2^n states and at most 3^n / 2 steps, and gives up after `most_steps`.
std::optional<Path> exact_search(const Network& network, std::span<const Factor> leaves,
                                 const Factor& root, double bound, double most_steps = HUGE_VAL);

// Keeps the `width` most promising partial paths after each step. A width of 1 is greedy.
Path beam_search(const Network& network, Index width);

// Replaces small subtrees by the cheapest ones, for as long as that helps.
Path refined(const Network& network, const Path& path);

}  // namespace accy::einsum
