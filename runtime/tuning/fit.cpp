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
#include <iterator>

#include "runtime/plan/analysis.hpp"

namespace accy {
namespace {

constexpr std::pair<std::string_view, double CudaRates::*> kCudaRates[] = {
    {"launch_ns", &CudaRates::launch_ns},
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
    {"exposed", &CudaRates::exposed},
};
static_assert(offsetof(CudaRates, efficiencies) == std::size(kCudaRates) * sizeof(double),
              "a rate is not listed");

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

// The nanoseconds of each timed candidate, with `rates` in place of the device's own and an
// efficiency of 1. Adds to `rates` those that it reads and does not find.
Vector predictions(const TimedCall& call, RateValues& rates) {
  DeviceInfo device = call.device;
  if (device.is_cuda()) {
    device.cuda.rates.efficiencies = {};
    for (const auto& [name, member] : kCudaRates) {
      double& rate = device.cuda.rates.*member;
      rate = rates.try_emplace(name, rate).first->second;
    }
  } else {
    device.cpu.trial_rates = &rates;
  }
  const Analysis analysis(call.signature, device);
  Vector all;
  for (const auto& [kernel, ns] : call.ns) all.push_back(analysis.find(kernel)->predicted_ns);
  return all;
}

// The unknowns are the logarithms of each rate over its present value, and then of the
// efficiencies.
class ModelFit {
 public:
  explicit ModelFit(std::span<const TimedCall> calls) : calls_(calls) {
    for (const TimedCall& call : calls) {
      predictions(call, rates_read_.emplace_back());
      present_.insert(rates_read_.back().begin(), rates_read_.back().end());
    }
    for (const TimedCall& call : calls) {
      if (!call.device.is_cuda()) continue;
      for (const auto& [kernel, ns] : call.ns) {
        efficiencies_.emplace(std::pair(call.signature.family->info().name, kernel),
                              present_.size() + efficiencies_.size());
      }
    }
  }

  FittedModel run() const {
    const DeviceInfo& device = calls_.front().device;
    Vector unknowns(present_.size() + efficiencies_.size());
    for (const auto& [name, i] : efficiencies_) {
      unknowns[i] = std::log(device.cuda.rates.efficiency(name.first, name.second));
    }
    const ModelScore before = score(residuals(unknowns));
    double damping = 1;
    for (int iteration = 0; iteration < kMostIterations && improve(unknowns, damping);) ++iteration;

    const RateValues rates = rates_at(unknowns);
    FittedModel fitted{{}, {}, before, score(residuals(unknowns))};
    if (device.is_cuda()) {
      for (const auto& [name, member] : kCudaRates) fitted.rates.emplace_back(name, rates.at(name));
    } else {
      fitted.rates.assign(rates.begin(), rates.end());
    }
    for (const auto& [name, i] : efficiencies_) {
      fitted.efficiencies.push_back({std::string(name.first), name.second, std::exp(unknowns[i])});
    }
    return fitted;
  }

 private:
  // The derivatives of one residual, by the unknowns that move it.
  using Gradient = std::vector<std::pair<std::size_t, double>>;

  RateValues rates_at(const Vector& unknowns) const {
    RateValues rates = present_;
    auto unknown = unknowns.begin();
    for (auto& [name, value] : rates) value *= std::exp(*unknown++);
    return rates;
  }

  std::size_t efficiency_unknown(const TimedCall& call, const std::string& kernel) const {
    return efficiencies_.at({call.signature.family->info().name, kernel});
  }

  // The logarithm of each of a call's predictions over its time.
  Vector residuals(const TimedCall& call, const Vector& unknowns) const {
    RateValues rates = rates_at(unknowns);
    Vector all = predictions(call, rates);
    auto predicted = all.begin();
    for (const auto& [kernel, ns] : call.ns) {
      if (call.device.is_cuda()) {
        *predicted = CudaRates{.launch_ns = rates.at("launch_ns")}.at_efficiency(
            *predicted, std::exp(unknowns[efficiency_unknown(call, kernel)]));
      }
      *predicted = std::log(*predicted / ns);
      ++predicted;
    }
    return all;
  }

  Vector residuals(const Vector& unknowns) const {
    Vector all;
    for (const TimedCall& call : calls_) {
      std::ranges::copy(residuals(call, unknowns), std::back_inserter(all));
    }
    return all;
  }

  double prior_weight(std::size_t unknown) const {
    return std::pow(kTimeSpread / (unknown < present_.size() ? kRateSpread : kEfficiencySpread), 2);
  }
  static double weight_of(double residual) {
    return kOutlier / std::max(std::abs(residual), kOutlier);
  }
  double loss(const Vector& unknowns, const Vector& residuals) const {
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

  // One for each of the residuals, which are `now`.
  std::vector<Gradient> gradients(const Vector& unknowns, const Vector& now) const {
    std::vector<Gradient> all(now.size());
    std::size_t first = 0;  // the call's first residual
    for (std::size_t c = 0; c < calls_.size(); first += calls_[c++].ns.size()) {
      const TimedCall& call = calls_[c];
      const auto slopes = [&](std::size_t begin, std::size_t end) {
        Vector nudged = unknowns;
        for (std::size_t i = begin; i < end; ++i) nudged[i] += kNudge;
        Vector moved = residuals(call, nudged);
        for (std::size_t t = 0; t < moved.size(); ++t)
          moved[t] = (moved[t] - now[first + t]) / kNudge;
        return moved;
      };
      for (const auto& [name, value] : rates_read_[c]) {
        const std::size_t i = std::distance(present_.begin(), present_.find(name));
        std::size_t t = first;
        for (const double slope : slopes(i, i + 1)) all[t++].emplace_back(i, slope);
      }
      if (!call.device.is_cuda()) continue;
      // A time has only one efficiency, so they are all nudged at once.
      std::size_t t = first;
      auto time = call.ns.begin();
      for (const double slope : slopes(present_.size(), unknowns.size())) {
        all[t++].emplace_back(efficiency_unknown(call, time++->first), slope);
      }
    }
    return all;
  }

  // One step. Returns whether another is worth taking.
  bool improve(Vector& unknowns, double& damping) const {
    const Vector now = residuals(unknowns);
    const std::vector<Gradient> jacobian = gradients(unknowns, now);
    const std::size_t size = unknowns.size();
    SquareMatrix curvature(size, Vector(size));
    Vector descent(size);
    for (std::size_t t = 0; t < now.size(); ++t) {
      for (const auto& [i, slope] : jacobian[t]) {
        const double weighted = weight_of(now[t]) * slope;
        descent[i] -= weighted * now[t];
        for (const auto& [j, other] : jacobian[t]) curvature[i][j] += weighted * other;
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
      for (const auto& [kernel, ns] : call.ns) {
        errors += std::abs(residuals[t]);
        fastest = std::min(fastest, ns);
        chosen = std::min(chosen, {ns * std::exp(residuals[t++]), ns});
      }
      losses += std::log(fastest / chosen.second);
    }
    return {std::expm1(errors / static_cast<double>(t)),
            std::exp(losses / static_cast<double>(calls_.size()))};
  }

  std::span<const TimedCall> calls_;
  RateValues present_;
  std::vector<RateValues> rates_read_;  // by each call
  // Which unknown is the efficiency of a family's kernel.
  std::map<std::pair<std::string_view, std::string>, std::size_t> efficiencies_;
};

}  // namespace

FittedModel fit_model(std::span<const TimedCall> calls) { return ModelFit(calls).run(); }

}  // namespace accy
