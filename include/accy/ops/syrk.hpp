#pragma once

#include "accy/op.hpp"

namespace accy {

// The part of a symmetric matrix that is written. Both halves include the diagonal.
enum class Uplo { lower, upper, full };

// Tensors `a, c`. Computes c = alpha * a @ aᵀ + beta * c for each matrix of the batch, or with
// `trans` the same of aᵀ @ a. What `uplo` leaves out of c is neither read nor written.
struct Syrk {
  Uplo uplo = Uplo::lower;
  bool trans = false;
  Scalar alpha = 1;
  Scalar beta = 0;
};

template <>
struct detail::EnumTraits<Uplo> {
  static constexpr std::string_view names[] = {"lower", "upper", "full"};
};

template <>
struct detail::OpTraits<Syrk> {
  static constexpr std::string_view name = "syrk";
  static constexpr std::tuple fields{
      Field{"uplo", &Syrk::uplo, "The part of c to write"},
      Field{"trans", &Syrk::trans, "Compute a.T @ a instead of a @ a.T"},
      Field{"alpha", &Syrk::alpha, "Factor of the product"},
      Field{"beta", &Syrk::beta, "Factor of the initial c"}};
};

}  // namespace accy
