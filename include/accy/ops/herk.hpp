#pragma once

#include "accy/ops/syrk.hpp"

namespace accy {

// Tensors `a, c`. As Syrk, with the conjugate transpose aᴴ in place of aᵀ. Alpha and beta are real.
// The imaginary parts of c's diagonal are not read, and become 0.
struct Herk {
  Uplo uplo = Uplo::lower;
  bool trans = false;
  Scalar alpha = 1;
  Scalar beta = 0;
};

template <>
struct detail::OpTraits<Herk> {
  static constexpr std::string_view name = "herk";
  static constexpr std::tuple fields{
      Field{"uplo", &Herk::uplo, "The part of c to write"},
      Field{"trans", &Herk::trans, "Compute a.H @ a instead of a @ a.H"},
      Field{"alpha", &Herk::alpha, "Real factor of the product"},
      Field{"beta", &Herk::beta, "Real factor of the initial c"}};
};

}  // namespace accy
