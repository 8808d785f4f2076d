#pragma once

#include "accy/op.hpp"

namespace accy {

// Tensors `a, b, extras..., c`. Computes c = epilogue(alpha * a @ b + beta * c), with the shapes of
// NumPy's matmul.
struct Matmul {
  Scalar alpha = 1;
  Scalar beta = 0;
  std::string_view epilogue = "";
  bool tf32 = false;
  bool conj_a = false;
  bool conj_b = false;
  bool round_to_i8 = false;
};

template <>
struct detail::OpTraits<Matmul> {
  static constexpr std::string_view name = "matmul";
  static constexpr std::tuple fields{
      Field{"alpha", &Matmul::alpha, "Factor of a @ b"},
      Field{"beta", &Matmul::beta, "Factor of the initial c"},
      Field{"epilogue", &Matmul::epilogue, "Expression of x and the extras e0, e1, ..."},
      Field{"tf32", &Matmul::tf32, "Allow f32 operands to be rounded to TF32"},
      Field{"conj_a", &Matmul::conj_a, "Use the complex conjugate of a"},
      Field{"conj_b", &Matmul::conj_b, "Use the complex conjugate of b"},
      Field{"round_to_i8", &Matmul::round_to_i8,
            "Beside a quantised factor, allow the other to be rounded to 8 bits in blocks"}};
};

}  // namespace accy
