#include "families/einsum/equation.hpp"

#include <algorithm>
#include <array>

#include "families/einsum/network.hpp"

namespace accy::einsum {
namespace {

constexpr std::size_t kMaxEquationBytes = 4096;
// Stands for "..." among a term's labels.
constexpr char kEllipsis = '.';

template <class... Args>
[[noreturn]] void reject(std::string_view text, fmt::format_string<Args...> pattern,
                         Args&&... args) {
  refuse("equation {}: {}", in_quotes(text), formatted(pattern, std::forward<Args>(args)...));
}

bool is_label(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

bool holds(std::string_view term, char c) { return term.find(c) != std::string_view::npos; }

struct Terms {
  std::vector<std::string> inputs{1};
  std::optional<std::string> output;
};

[[noreturn]] void reject_character(std::string_view text, std::size_t at) {
  const char c = text[at];
  if (c == '.') reject(text, "the '.' at position {} is not part of an ellipsis, '...'", at + 1);
  if (c == '-' || c == '>') reject(text, "the '{}' at position {} is not part of '->'", c, at + 1);
  const bool prints = c > ' ' && c <= '~';
  reject(text, "{} at position {} is not a label; labels are a to z, A to Z and 0 to 9",
         prints ? formatted("'{}'", c) : formatted("the byte {:#04x}", std::uint8_t(c)), at + 1);
}

Terms split_terms(std::string_view text) {
  if (text.size() > kMaxEquationBytes) {
    refuse("the equation has {} bytes, past the limit of {}", text.size(), kMaxEquationBytes);
  }
  Terms terms;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::string& term = terms.output ? *terms.output : terms.inputs.back();
    const char c = text[at];
    if (is_label(c)) {
      term += c;
    } else if (c == ',') {
      if (terms.output) reject(text, "there is one output, but a ',' follows '->'");
      terms.inputs.emplace_back();
    } else if (text.substr(at, 3) == "...") {
      if (holds(term, kEllipsis)) reject(text, "a term has a second '...' at position {}", at + 1);
      term += kEllipsis;
      at += 2;
    } else if (text.substr(at, 2) == "->") {
      if (terms.output) reject(text, "there is a second '->' at position {}", at + 1);
      terms.output.emplace();
      ++at;
    } else if (!holds(" \t\r\n", c)) {
      reject_character(text, at);
    }
  }
  return terms;
}

// Numbers the labels as it meets them, and settles their sizes.
class Binder {
 public:
  Binder(std::string_view text, std::span<const Layout> operands)
      : text_(text), operands_(operands) {}

  const Dims& sizes() const { return sizes_; }

  Dims bind_input(std::string_view term, std::size_t operand) {
    const Layout& layout = operands_[operand];
    const int named = int(term.size()) - int(holds(term, kEllipsis));
    if (holds(term, kEllipsis) ? named > layout.rank() : named != layout.rank()) {
      reject(text_, "{} is {}, of rank {}, but its term has {} label{}", operand_name(operand),
             layout, layout.rank(), named, named == 1 ? "" : "s");
    }
    const int unnamed = layout.rank() - named;
    ellipsis_rank_ = std::max(ellipsis_rank_, unnamed);

    Dims labels;
    for (const char c : term) {
      if (c != kEllipsis) {
        ++uses_[std::uint8_t(c)];
        bind_axis(c, operand, labels);
        continue;
      }
      for (int from_end = unnamed; from_end-- > 0;) bind_axis(kNames + from_end, operand, labels);
    }
    return labels;
  }

  // The ellipsis, and then the labels that occur once, in ASCII order.
  std::string implicit_output() const {
    std::string term(1, kEllipsis);
    for (int c = 0; c < kNames; ++c) {
      if (uses_[c] == 1) term += char(c);
    }
    return term;
  }

  Dims bind_output(std::string_view term) const {
    if (ellipsis_rank_ > 0 && !holds(term, kEllipsis)) {
      reject(text_, "the operands' '...' stands for {} {}, so the output needs a '...' too",
             ellipsis_rank_, ellipsis_rank_ == 1 ? "axis" : "axes");
    }
    Dims labels;
    for (const char c : term) {
      if (c == kEllipsis) {
        for (int from_end = ellipsis_rank_; from_end-- > 0;) {
          labels.push_back(labels_[kNames + from_end]->number);
        }
        continue;
      }
      if (uses_[std::uint8_t(c)] == 0) {
        reject(text_, "the output's label '{}' is in no input; the inputs have {}", c, named());
      }
      if (term.find(c) != term.rfind(c)) reject(text_, "the output repeats the label '{}'", c);
      labels.push_back(labels_[std::uint8_t(c)]->number);
    }
    if (labels.size() > kMaxRank) {
      reject(text_, "the output has rank {}, past the limit of {}", labels.size(), kMaxRank);
    }
    return labels;
  }

 private:
  // A name is a character, or this plus the place of an axis from the end of the ellipsis.
  static constexpr int kNames = 128;

  struct Label {
    int number;
    std::size_t sized_by;  // an operand
  };

  std::string named() const {
    std::vector<std::string> names;
    for (int c = 0; c < kNames; ++c) {
      if (uses_[c] > 0) names.emplace_back(1, char(c));
    }
    return names.empty() ? "no labels" : joined(names);
  }

  // Appends the label of the operand's next axis to `earlier`.
  void bind_axis(int name, std::size_t operand, Dims& earlier) {
    const Layout& layout = operands_[operand];
    const Index size = layout.shape[earlier.size()];
    std::optional<Label>& label = labels_[name];
    if (!label) {
      label = Label{int(sizes_.size()), operand};
      sizes_.push_back(size);
    }
    for (std::size_t axis = 0; axis < earlier.size(); ++axis) {
      if (earlier[axis] != label->number || layout.shape[axis] == size) continue;
      reject(text_, "the label '{}' repeats on axes of sizes {} and {}: {} is {}", char(name),
             layout.shape[axis], size, operand_name(operand), layout);
    }
    Index& known = sizes_[label->number];
    if (known == 1) {
      known = size;
      label->sized_by = operand;
    } else if (size != 1 && size != known) {
      reject(text_, "{} has sizes {} and {}, which do not broadcast: {} is {}, {} is {}",
             name < kNames ? formatted("the label '{}'", char(name)) : "an axis of '...'", known,
             size, operand_name(label->sized_by), operands_[label->sized_by], operand_name(operand),
             layout);
    }
    earlier.push_back(label->number);
  }

  std::string_view text_;
  std::span<const Layout> operands_;
  std::array<std::optional<Label>, kNames + kMaxRank> labels_{};
  std::array<int, kNames> uses_{};
  Dims sizes_;
  int ellipsis_rank_ = 0;
};

}  // namespace

Equation::Equation(std::string_view text, std::span<const Layout> operands) {
  const Terms terms = split_terms(text);
  const std::size_t count = terms.inputs.size();
  if (count > kMaxOperands) {
    reject(text, "{} operands are past the limit of {}", count, kMaxOperands);
  }
  if (count != operands.size()) {
    reject(text, "it has terms for {} operand{}, but the call has {}", count, count == 1 ? "" : "s",
           operands.size());
  }
  Binder binder(text, operands);
  inputs.reserve(count);
  for (std::size_t i = 0; i < count; ++i) inputs.push_back(binder.bind_input(terms.inputs[i], i));
  output = binder.bind_output(terms.output ? *terms.output : binder.implicit_output());
  sizes = binder.sizes();
}

Dims Equation::output_shape() const {
  Dims shape;
  for (const Index label : output) shape.push_back(sizes[label]);
  return shape;
}

std::string operand_name(std::size_t operand) { return formatted("operand {}", operand); }

}  // namespace accy::einsum
