// A state is a partition of the operands into products. Its score is what they cost, plus a charge
// for each element that they leave to multiply.
//
// What a move adds to the score depends on its two factors alone. So a state inherits its parent's
// sorted moves and prices only those of the new product, and a heap over the states' lists yields
// the next states best first. A step of the beam takes time in proportion to width * operands.
#include <algorithm>
#include <queue>
#include <utility>

#include "families/einsum/search.hpp"

namespace accy::einsum {
namespace {

// In operations. Much less, and the beam fills with paths that put off their dear steps.
constexpr double kChargePerElement = 8;
constexpr int kListedMoves = 32;

class Beam {
 public:
  explicit Beam(const Network& network) : network_(network), left_(network.count()) {
    State& start = states_.emplace_back();
    for (int slot = 0; slot < left_; ++slot) {
      const Factor& operand = network.operands[slot];
      start.live |= std::uint64_t{1} << slot;
      start.products[slot] = slot;
      products_.push_back({operand, network.size(operand.labels), scrambled(slot + 1)});
    }
    list_all_moves(start);
  }

  Path search(std::size_t width) {
    products_.reserve(std::min<std::size_t>(width, 1024) * left_);
    while (left_ > 1) advance(width);
    Path path;
    unfold(states_[0].products[0], path);
    return path;
  }

 private:
  struct Product : Factor {
    double size = 1;
    std::uint64_t key = 0;  // the sum of its operands' keys
    std::array<int, 2> parts{};
  };

  // The product takes the place of `low`, the lower of the two slots.
  struct Move {
    double price;
    std::uint8_t low;
    std::uint8_t high;
  };

  struct State {
    double score = 0;
    std::uint64_t hash = 0;  // of the partition, however it was reached
    std::uint64_t live = 0;  // the slots in use
    Labels surviving = 0;    // labels that outlast a product of two factors that have them
    std::array<int, kMaxOperands> products{};
    // Cheapest first. No move that is left out costs less than `cutoff`.
    std::array<Move, kListedMoves> moves{};
    int listed = 0;
    double cutoff = HUGE_VAL;
  };

  static std::uint64_t scrambled(std::uint64_t key) { return Random(key).bits(); }

  template <class Visit>
  static void for_each_slot(std::uint64_t slots, Visit visit) {
    for (; slots != 0; slots &= slots - 1) visit(std::countr_zero(slots));
  }

  const Product& at(const State& state, int slot) const { return products_[state.products[slot]]; }

  Product multiply(const State& state, int low, int high) const {
    const Product& a = at(state, low);
    const Product& b = at(state, high);
    const Labels labels = (a.labels ^ b.labels) | (a.labels & state.surviving);
    const double size = network_.size(labels);
    const bool last = state.live == (std::uint64_t{1} << low | std::uint64_t{1} << high);
    return {{labels, last ? 0 : size},
            size,
            a.key + b.key,
            {state.products[low], state.products[high]}};
  }

  // Outer products look cheap and seldom are, so they wait until nothing else is left.
  bool related(const Factor& a, const Factor& b) const {
    const Labels shared = a.labels & b.labels;
    return (shared & ~network_.output) != 0 || shared == a.labels || shared == b.labels;
  }

  void list_move(State& state, int low, int high) const {
    const Product& a = at(state, low);
    const Product& b = at(state, high);
    const Product c = multiply(state, low, high);
    const double flops = network_.flops(c.size, a.labels & b.labels & ~c.labels);
    const double price = network_.cost(flops, a.held + b.held + c.held) +
                         kChargePerElement * (c.size - a.size - b.size);
    if (price > state.cutoff) return;
    if (state.listed == kListedMoves) {
      state.cutoff = state.moves.back().price;
      if (price >= state.cutoff) return;
      --state.listed;
    }
    int place = state.listed++;
    for (; place > 0 && state.moves[place - 1].price > price; --place) {
      state.moves[place] = state.moves[place - 1];
    }
    state.moves[place] = {price, std::uint8_t(low), std::uint8_t(high)};
  }

  void find_survivors(State& state) const {
    Labels once = network_.output;
    Labels twice = 0;
    state.surviving = 0;
    for_each_slot(state.live, [&](int slot) {
      const Labels labels = at(state, slot).labels;
      state.surviving |= twice & labels;
      twice |= once & labels;
      once |= labels;
    });
  }

  void list_all_moves(State& state) const {
    find_survivors(state);
    state.cutoff = HUGE_VAL;
    for (const bool outer : {false, true}) {
      if (state.listed > 0) return;
      for_each_slot(state.live, [&](int high) {
        for_each_slot(state.live & ((std::uint64_t{1} << high) - 1), [&](int low) {
          if (outer || related(at(state, low), at(state, high))) list_move(state, low, high);
        });
      });
    }
  }

  // Turns a copy of a state into its successor.
  void apply(State& state, Move move) {
    products_.push_back(multiply(state, move.low, move.high));
    const Product& made = products_.back();
    const Labels shared = at(state, move.low).labels & at(state, move.high).labels;
    const std::uint64_t used = std::uint64_t{1} << move.low | std::uint64_t{1} << move.high;
    state.score += move.price;
    state.live ^= std::uint64_t{1} << move.high;
    state.products[move.low] = int(products_.size()) - 1;
    if ((shared & made.labels) != 0) find_survivors(state);

    int kept = 0;
    for (const Move other : std::span(state.moves).first(state.listed)) {
      state.moves[kept] = other;
      kept += int(((used >> other.low | used >> other.high) & 1) == 0);
    }
    state.listed = kept;
    for_each_slot(state.live & ~used, [&](int slot) {
      if (!related(made, at(state, slot))) return;
      list_move(state, std::min<int>(slot, move.low), std::max<int>(slot, move.low));
    });
    if (state.listed == 0) list_all_moves(state);
  }

  // False if this step has met the partition already, and so with a better score.
  bool is_new(std::uint64_t hash) {
    std::size_t place = hash & (seen_.size() - 1);
    while (seen_[place] != 0 && seen_[place] != hash) place = (place + 1) & (seen_.size() - 1);
    return std::exchange(seen_[place], hash) != hash;
  }

  void advance(std::size_t width) {
    struct Offer {
      double score;
      int state;
      int move;

      bool operator<(const Offer& other) const {
        return score != other.score ? score > other.score : state > other.state;
      }
    };
    std::priority_queue<Offer> offers;
    const auto offer = [&](int state, int move) {
      const State& from = states_[state];
      if (move < from.listed) offers.push({from.score + from.moves[move].price, state, move});
    };
    for (int state = 0; state < int(states_.size()); ++state) offer(state, 0);

    width = std::min(width, states_.size() * kListedMoves);
    seen_.assign(std::bit_ceil(2 * width), 0);
    next_.clear();
    next_.reserve(width);
    while (!offers.empty() && next_.size() < width) {
      const Offer best = offers.top();
      offers.pop();
      offer(best.state, best.move + 1);
      const State& parent = states_[best.state];
      const Move move = parent.moves[best.move];
      const std::uint64_t a = at(parent, move.low).key;
      const std::uint64_t b = at(parent, move.high).key;
      const std::uint64_t hash = parent.hash + scrambled(a + b) - scrambled(a) - scrambled(b);
      if (!is_new(hash | 1)) continue;
      next_.push_back(parent);
      next_.back().hash = hash;
      apply(next_.back(), move);
    }
    std::swap(states_, next_);
    --left_;
  }

  int unfold(int product, Path& path) const {
    if (product < network_.count()) return product;
    const auto [a, b] = products_[product].parts;
    path.push_back({unfold(a, path), unfold(b, path)});
    return network_.count() + int(path.size()) - 1;
  }

  const Network& network_;
  int left_;                       // factors in each state
  std::vector<Product> products_;  // of all states so far, after the operands
  std::vector<State> states_;      // best first
  std::vector<State> next_;
  std::vector<std::uint64_t> seen_;
};

}  // namespace

Path beam_search(const Network& network, Index width) { return Beam(network).search(width); }

}  // namespace accy::einsum
