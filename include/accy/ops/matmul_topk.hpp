#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `a, b, extras..., values, indices`. TopK along the last axis of what Matmul would write
// to a c of the type of `values`. That c is never stored whole.
struct MatmulTopK {
  std::int64_t k = 1;
  bool smallest = false;
  std::string_view epilogue = "";
};

template <>
struct detail::OpTraits<MatmulTopK> {
  static constexpr std::string_view name = "matmul-topk";
  static constexpr std::tuple fields{
      Field{"k", &MatmulTopK::k, "How many to keep of each row"},
      Field{"smallest", &MatmulTopK::smallest, "Keep the least, least first"},
      Field{"epilogue", &MatmulTopK::epilogue, "Expression of x and the extras e0, e1, ..."}};
};

}  // namespace accy
