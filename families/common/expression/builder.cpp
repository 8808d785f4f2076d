#include "families/common/expression/builder.hpp"

namespace accy::expression {
namespace {

// Whether the low bits of the result follow from those of the operands.
bool is_modular(Code code) {
  using enum Code;
  return code == negate || code == bit_not || code == mul || code == add || code == sub ||
         code == shift_left || code == bit_and || code == bit_xor || code == bit_or;
}

}  // namespace

int Builder::add(const Node& node) {
  Entry entry{node};
  for (int i = 0; i < describe(node.code).arity && entry.refusal < 0; ++i) {
    entry.refusal = entries_[node.operands[i]].refusal;
  }
  entries_.push_back(entry);
  return static_cast<int>(entries_.size()) - 1;
}

int Builder::refusal(const Token& token, std::string cause) {
  const int node = add({});
  entries_[node].refusal = static_cast<int>(refusals_.size());
  refusals_.emplace_back(token, std::move(cause));
  return node;
}

void Builder::reject_if_refused(int node) const {
  if (!is_refused(node)) return;
  const auto& [token, cause] = refusals_[entries_[node].refusal];
  syntax_.reject(token, cause);
}

int Builder::cast(int node, Type type) {
  return entries_[node].node.type == type ? node : add({Code::cast, type, {node}});
}

Integer Builder::constant(Int128 value) {
  const Range range{value, value};
  return {add({.type = range.storage(), .value = static_cast<std::uint64_t>(value)}), range};
}

Integer Builder::exactly(Code code, const Integer& a, const Integer& b) {
  const Integer& second = describe(code).arity == 2 ? b : a;
  const Range range = range_of(code, a.range, second.range);
  Range held = range;
  if (code == Code::shift_right) {
    // A type of 32 bits would count modulo 32.
    held = second.range.within({0, 31}) ? a.range : hull(a.range, {0, Int128{1} << 32});
  } else if (!is_modular(code)) {
    held = hull(range, hull(a.range, second.range));
  }
  const Type type = held.storage();
  const int node = add({code, type, {cast(a.node, type), cast(second.node, type)}});
  return {cast(node, range.storage()), range};
}

Integer Builder::choose(int condition, const Integer& then, const Integer& otherwise) {
  const Range range = hull(then.range, otherwise.range);
  const Type type = range.storage();
  return {add({Code::choose, type, {condition, cast(then.node, type), cast(otherwise.node, type)}}),
          range};
}

std::optional<Integer> Builder::reduce(Code code, const Integer& value, Index length) {
  const auto whole = [&](const Integer& term) -> std::optional<Integer> {
    const Range range =
        code == Code::row_sum ? range_of(Code::mul, term.range, {1, length}) : term.range;
    const Type type = range.storage();
    if (type.wide) return std::nullopt;
    return Integer{add({code, type, {cast(term.node, type)}}), range};
  };
  if (const std::optional<Integer> total = whole(value)) return total;

  // It is too wide for a total, so its halves have one each.
  constexpr Int128 kLowBits = 0xffffffff;
  const Integer high_half = exactly(Code::shift_right, value, constant(32));
  const std::optional<Integer> high = whole(high_half);
  if (!high) return std::nullopt;
  Integer low_half = exactly(Code::bit_and, value, constant(kLowBits));
  if (code != Code::row_sum) {  // only those with the extreme high half compete
    const Integer loser = constant(code == Code::row_min ? kLowBits : 0);
    low_half = choose(exactly(Code::equal, high_half, *high).node, low_half, loser);
  }
  const std::optional<Integer> low = whole(low_half);
  if (!low) return std::nullopt;
  return exactly(Code::add, exactly(Code::shift_left, *high, constant(32)), *low);
}

Integer Builder::confine(const Integer& value, DType dtype) {
  const Range either = hull(Range::of(DType::i64), Range::of(DType::u64));
  if (value.range.within(either)) return value;
  const Integer wrapped{cast(value.node, {dtype}), Range::of(dtype)};
  if (dtype == DType::u64 && value.range.low >= 0) return wrapped;
  const Integer above = exactly(Code::greater_equal, value, constant(either.low));
  const Integer below = exactly(Code::less_equal, value, constant(either.high));
  return choose(exactly(Code::bit_and, above, below).node, {value.node, either}, wrapped);
}

Integer Builder::clamp(Integer value, const Range& range) {
  if (value.range.low < range.low) value = exactly(Code::max, value, constant(range.low));
  if (value.range.high > range.high) value = exactly(Code::min, value, constant(range.high));
  return value;
}

std::vector<Node> Builder::finish(int root) const {
  reject_if_refused(root);
  std::vector<bool> needed(root + 1);
  needed[root] = true;
  for (int n = root; n >= 0; --n) {
    const Node& node = entries_[n].node;
    for (int i = 0; needed[n] && i < describe(node.code).arity; ++i) {
      needed[node.operands[i]] = true;
    }
  }
  std::vector<Node> nodes;
  std::vector<int> numbers(root + 1);
  for (int n = 0; n <= root; ++n) {
    if (!needed[n]) continue;
    numbers[n] = static_cast<int>(nodes.size());
    Node& node = nodes.emplace_back(entries_[n].node);
    for (int i = 0; i < 3; ++i) {
      node.operands[i] = i < describe(node.code).arity ? numbers[node.operands[i]] : 0;
    }
  }
  return nodes;
}

}  // namespace accy::expression
