#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `q, k, v, [lengths,] extras..., out`, where q, k, v and out are [..., heads, rows,
// features]. Computes out = softmax(score(scale * q @ k.T)) @ v, without storing the scores. k and
// v may have fewer heads, which divide q's. A query that sees no key gives zeros.
struct Attention {
  std::optional<Scalar> scale{};  // 1 / sqrt(features) if left out
  // The last query sees all keys in use, and each earlier one a key fewer.
  bool causal = false;
  // Of x, the extras e0, e1, ... and index(axis), over [..., heads, queries, keys].
  std::string_view score = "";
  // Whether there is a tensor of lengths, i32 or i64: how many keys each batch item uses. Later
  // ones are never read. A length that is out of range is an error, as a gather's bad index is.
  bool lengths = false;
};

template <>
struct detail::OpTraits<Attention> {
  static constexpr std::string_view name = "attention";
  static constexpr std::tuple fields{
      Field{"scale", &Attention::scale, "Factor of q @ k.T; 1 / sqrt(features) by default"},
      Field{"causal", &Attention::causal,
            "Hide later keys; the last query sees all that are in use"},
      Field{"score", &Attention::score,
            "Expression of the scaled score x and the extras e0, e1, ..."},
      Field{"lengths", &Attention::lengths,
            "The input after v holds the number of keys in use for each batch item"}};
};

}  // namespace accy
