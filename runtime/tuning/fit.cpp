// Least squares on the logarithms of the times, by Levenberg and Marquardt's method, with the
// logarithms of the rates and efficiencies as unknowns. Derivatives come from asking the families'
// own predictions again, so nothing here knows the model's formula.
//
// Faster rates and lower efficiencies predict the same times. A prior settles that: efficiencies
// lie near 1, and the rates move instead. Huber's loss keeps a stalled measurement from counting
// for much.
#include "runtime/tuning/fit.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/analysis.hpp"

namespace accy {
namespace {

constexpr RateField kRateFields[] = {{"launch_ns", &CudaRates::launch_ns},
                                     {"fill_ns", &CudaRates::fill_ns},
                                     {"bus_share", &CudaRates::bus_share},
                                     {"memory_bytes", &CudaRates::memory_bytes},
                                     {"cache_bytes", &CudaRates::cache_bytes},
                                     {"shared_bytes", &CudaRates::shared_bytes},
                                     {"integer_instructions", &CudaRates::integer_instructions},
                                     {"f32_multiplies", &CudaRates::f32_multiplies},
                                     {"f64_multiplies", &CudaRates::f64_multiplies},
                                     {"mma_multiplies", &CudaRates::mma_multiplies},
                                     {"mma_f64_multiplies", &CudaRates::mma_f64_multiplies},
                                     {"wgmma_multiplies", &CudaRates::wgmma_multiplies},
                                     {"round_trip_cycles", &CudaRates::round_trip_cycles},
                                     {"exchange_cycles", &CudaRates::exchange_cycles},
                                     {"instruction_cycles", &CudaRates::instruction_cycles},
                                     {"exposed", &CudaRates::exposed}};
constexpr std::size_t kRates = std::size(kRateFields);
static_assert(offsetof(CudaRates, efficiencies) == kRates * sizeof(double), "a rate is not listed");

// Standard deviations of logarithms.
constexpr double kTimeSpread = 0.05;
constexpr double kRateSpread = 1;
constexpr double kEfficiencySpread = 0.2;
// Past this, a residual counts in proportion, and not by its square.
constexpr double kOutlier = 2 * kTimeSpread;

constexpr int kMostIterations = 40;
constexpr int kMostDampings = 8;
constexpr double kLeastGain = 1e-5;  // of the loss, in an iteration
constexpr double kNudge = 0.01;      // for a derivative

using Vector = std::vector<double>;
using SquareMatrix = std::vector<Vector>;

// Gaussian elimination. The matrix is positive definite, so it needs no pivoting.
Vector solved(SquareMatrix matrix, Vector right) {
  const std::size_t size = right.size();
  for (std::size_t pivot = 0; pivot < size; ++pivot) {
    for (std::size_t row = 0; row < size; ++row) {
      const double factor = matrix[row][pivot] / matrix[pivot][pivot];
      if (row == pivot || factor == 0) continue;
      for (std::size_t i = pivot; i < size; ++i) matrix[row][i] -= factor * matrix[pivot][i];
      right[row] -= factor * right[pivot];
    }
  }
  for (std::size_t i = 0; i < size; ++i) right[i] /= matrix[i][i];
  return right;
}

// The unknowns are the logarithms of each rate over its present value, and then of the
// efficiencies.
class ModelFit {
 public:
  explicit ModelFit(std::span<const TimedCall> calls)
      : calls_(calls), present_(calls.front().device.cuda.rates) {
    for (const TimedCall& call : calls) {
      for (const auto& [kernel, ns] : call.ns) {
        const auto place = unknown_of_.emplace(
            std::pair(call.signature.family->info().name, kernel), kRates + unknown_of_.size());
        times_.push_back({ns, place.first->second});
      }
    }
  }

  FittedModel run() const {
    Vector unknowns(kRates + unknown_of_.size());
    for (const auto& [name, i] : unknown_of_) {
      unknowns[i] = std::log(present_.efficiency(name.first, name.second));
    }
    const ModelScore before = score(residuals(unknowns));
    double damping = 1;
    for (int iteration = 0; iteration < kMostIterations && improve(unknowns, damping);) ++iteration;

    FittedModel fitted{rates_at(unknowns), {}, before, score(residuals(unknowns))};
    for (const auto& [name, i] : unknown_of_) {
      fitted.efficiencies.push_back({std::string(name.first), name.second, std::exp(unknowns[i])});
    }
    return fitted;
  }

 private:
  struct Time {
    double ns;
    std::size_t efficiency;  // which unknown
  };

  CudaRates rates_at(const Vector& unknowns) const {
    CudaRates rates = present_;
    rates.efficiencies = {};
    for (std::size_t i = 0; i < kRates; ++i) rates.*kRateFields[i].member *= std::exp(unknowns[i]);
    return rates;
  }

  // The logarithm of each prediction over its time.
  Vector residuals(const Vector& unknowns) const {
    const CudaRates rates = rates_at(unknowns);
    Vector all;
    for (const TimedCall& call : calls_) {
      DeviceInfo device = call.device;
      device.cuda.rates = rates;
      const Analysis analysis(call.signature, device);
      for (const auto& [kernel, ns] : call.ns) {
        const double efficiency = std::exp(unknowns[times_[all.size()].efficiency]);
        all.push_back(
            std::log(rates.at_efficiency(analysis.find(kernel)->predicted_ns, efficiency) / ns));
      }
    }
    return all;
  }

  static double prior_weight(std::size_t unknown) {
    return std::pow(kTimeSpread / (unknown < kRates ? kRateSpread : kEfficiencySpread), 2);
  }
  static double weight_of(double residual) {
    return kOutlier / std::max(std::abs(residual), kOutlier);
  }
  static double loss(const Vector& unknowns, const Vector& residuals) {
    double sum = 0;
    for (const double residual : residuals) {
      const double size = std::abs(residual);
      sum += size < kOutlier ? size * size : kOutlier * (2 * size - kOutlier);
    }
    for (std::size_t i = 0; i < unknowns.size(); ++i) {
      sum += prior_weight(i) * unknowns[i] * unknowns[i];
    }
    return sum;
  }

  // Of the residuals, by each rate and then by a time's own efficiency. A time has only one of
  // those, so they are all nudged at once.
  std::vector<Vector> derivatives(const Vector& unknowns, const Vector& now) const {
    std::vector<Vector> columns;
    for (std::size_t column = 0; column <= kRates; ++column) {
      Vector nudged = unknowns;
      const std::size_t end = column < kRates ? column + 1 : nudged.size();
      for (std::size_t i = column; i < end; ++i) nudged[i] += kNudge;
      Vector& slopes = columns.emplace_back(residuals(nudged));
      for (std::size_t t = 0; t < now.size(); ++t) slopes[t] = (slopes[t] - now[t]) / kNudge;
    }
    return columns;
  }

  // One step. Returns whether another is worth taking.
  bool improve(Vector& unknowns, double& damping) const {
    const Vector now = residuals(unknowns);
    const std::vector<Vector> columns = derivatives(unknowns, now);
    const std::size_t size = unknowns.size();
    SquareMatrix curvature(size, Vector(size));
    Vector descent(size);
    for (std::size_t t = 0; t < now.size(); ++t) {
      const auto unknown = [&](std::size_t i) { return i < kRates ? i : times_[t].efficiency; };
      for (std::size_t i = 0; i <= kRates; ++i) {
        const double weighted = weight_of(now[t]) * columns[i][t];
        descent[unknown(i)] -= weighted * now[t];
        for (std::size_t j = 0; j <= kRates; ++j) {
          curvature[unknown(i)][unknown(j)] += weighted * columns[j][t];
        }
      }
    }
    for (std::size_t i = 0; i < size; ++i) {
      curvature[i][i] += prior_weight(i);
      descent[i] -= prior_weight(i) * unknowns[i];
    }

    const double old_loss = loss(unknowns, now);
    for (int attempt = 0; attempt < kMostDampings; ++attempt) {
      SquareMatrix damped = curvature;
      for (std::size_t i = 0; i < size; ++i) damped[i][i] += damping;
      Vector next = solved(std::move(damped), descent);
      for (std::size_t i = 0; i < size; ++i) next[i] += unknowns[i];
      const double new_loss = loss(next, residuals(next));
      damping *= new_loss < old_loss ? 0.1 : 10;
      if (new_loss < old_loss) {
        unknowns = std::move(next);
        return new_loss < (1 - kLeastGain) * old_loss;
      }
    }
    return false;
  }

  ModelScore score(const Vector& residuals) const {
    double errors = 0;
    double losses = 0;
    std::size_t t = 0;
    for (const TimedCall& call : calls_) {
      double fastest = INFINITY;
      std::pair<double, double> chosen{INFINITY, 0};  // its prediction and its time
      for (const std::size_t end = t + call.ns.size(); t < end; ++t) {
        errors += std::abs(residuals[t]);
        fastest = std::min(fastest, times_[t].ns);
        const double predicted = times_[t].ns * std::exp(residuals[t]);
        chosen = std::min(chosen, {predicted, times_[t].ns});
      }
      losses += std::log(fastest / chosen.second);
    }
    return {std::expm1(errors / static_cast<double>(t)),
            std::exp(losses / static_cast<double>(calls_.size()))};
  }

  std::span<const TimedCall> calls_;
  CudaRates present_;
  std::map<std::pair<std::string_view, std::string>, std::size_t>
      unknown_of_;           // by family and kernel
  std::vector<Time> times_;  // in the order of the calls
};

}  // namespace

std::span<const RateField> rate_fields() { return kRateFields; }

FittedModel fit_model(std::span<const TimedCall> calls) { return ModelFit(calls).run(); }

}  // namespace accy
