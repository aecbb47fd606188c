#include "solvers/lasso_model.hpp"

#include <algorithm>
#include <cmath>

namespace pansurv {
namespace {

/// The step over which a slope changes by `newton` times its first curvature. A curvature that falls is taken
/// to stay, which keeps the model convex.
double step_under_skew(double newton, double skew) {
  return skew * newton > 1e-4 ? std::log1p(skew * newton) / skew : newton;
}

float curvature_factor(double skew, double move) {
  return static_cast<float>(skew == 0 ? 1 : std::exp(std::clamp(skew * move, -3.0, 8.0)));
}

}  // namespace

double LassoProblem::penalty(std::span<const double> coefficients) const {
  double sum = 0;
  for (std::size_t j = 0; j < coefficients.size(); ++j)
    sum += std::abs(coefficients[j]) * (thresholds[j] + ridges[j] * std::abs(coefficients[j]) / 2);
  return sum;
}

Vector<float> LassoModel::Part::among(const std::vector<Index>& others) const {
  Vector<float> found = Vector<float>::Zero(std::ssize(others));
  for (Index own = 0, j = 0; own < std::ssize(features) && j < found.size(); ++j) {
    while (own < std::ssize(features) && features[own] < others[j]) ++own;
    if (own < std::ssize(features) && features[own] == others[j]) found[j] = values[own];
  }
  return found;
}

LassoModel::Corrections LassoModel::signs() { return Eigen::RowVector2f(1, -1).replicate<1, remembered>(); }

void LassoModel::adopt(std::vector<Index> features, std::vector<double> coefficients,
                       LinearLoss::Curvature curvature) {
  if (!curvature.hessian.allFinite()) return;
  TermCovariance& adopted = adopted_.emplace();
  adopted.values = curvature.hessian / curvature_;
  adopted.covered = features;
  adopted.skews = covariance_->skews;
  for (std::size_t j = 0; j < features.size(); ++j) adopted.skews[features[j]] = curvature.skews[j];
  adopted_at_ = {std::move(features), as_array(coefficients.data(), std::ssize(coefficients)).cast<float>()};
  secants_.clear();
  drift_ = {};
  damping_ = 1;
}

Vector<float> LassoModel::uncorrected(const Vector<float>& step) const {
  Vector<float> product = diagonal_.cwiseProduct(step);
  const Vector<float> of_covered = step(hessian_.covered);
  for (Index n = 0; n < of_covered.size(); ++n)
    product[hessian_.covered[n]] = hessian_.values.row(n).dot(of_covered);
  return product;
}

Vector<float> LassoModel::correction(const Vector<float>& step) const {
  Corrections sums = Corrections::Zero();
  for (Index j = 0; j < step.size(); ++j) sums += step[j] * corrections_.row(j);
  sums.array() *= signs().array();
  Vector<float> product(step.size());
  for (Index j = 0; j < step.size(); ++j) product[j] = corrections_.row(j).dot(sums);
  return product;
}

void LassoModel::prepare(const LassoProblem& problem) {
  const Index count = std::ssize(problem.features);
  hessian_ = (adopted_ ? *adopted_ : *covariance_).among(problem.features);
  const Vector<float> origin = adopted_at_.among(problem.features);
  diagonal_.resize(count);
  for (Index j = 0; j < count; ++j)
    diagonal_[j] = curvature_ * curvature_factor(hessian_.skews[j], problem.start[j] - origin[j]);
  const Eigen::RowVectorXf roots = diagonal_(hessian_.covered).cwiseSqrt();
  for (Index n = 0; n < roots.size(); ++n) {
    hessian_.values.row(n).array() *= roots[n] * roots.array();
    diagonal_[hessian_.covered[n]] = hessian_.values(n, n);
  }

  corrections_.setZero(count, 2 * remembered);
  Index column = 0;
  for (const Secant& secant : secants_) {
    const Vector<float> step = secant.step.among(problem.features);
    Vector<float> predicted = uncorrected(step);
    const Vector<float> observed = predicted + secant.residual.among(problem.features);
    predicted += correction(step);
    const float found = observed.dot(step), expected = predicted.dot(step);
    // Anything wilder is rounding noise, or a step far outside the quadratic region.
    if (!(expected > 1e-20F && found > 1e-2F * expected && found < 1e2F * expected)) continue;
    corrections_.col(column++) = observed / std::sqrt(found);
    corrections_.col(column++) = predicted / std::sqrt(expected);
  }
}

// Coordinate descent.
void LassoModel::minimise(const LassoProblem& problem, double accuracy, bool is_first,
                          std::span<double> end) {
  prepare(problem);
  is_first_ = is_first;
  const Index count = std::ssize(problem.features), covered = std::ssize(hessian_.covered);
  // Along a smooth path each first step misses by nearly what the last one did, so allowing for that often
  // saves the second.
  const Vector<float> drift = (is_first ? drift_ : Part()).among(problem.features);
  std::vector<Index> places(count, -1);
  for (Index n = 0; n < covered; ++n) places[hessian_.covered[n]] = n;
  const Corrections sign = signs();
  const Vector<float> own = diagonal_ + corrections_.cwiseAbs2().lazyProduct(sign.transpose());
  // A feature that is constant among those at risk has only rounding errors for a slope and a curvature.
  const double least_curvature = 1e-4 * curvature_;

  std::ranges::copy(problem.start, end.begin());
  Eigen::RowVectorXf of_covered = Eigen::RowVectorXf::Zero(covered);
  Corrections of_corrections = Corrections::Zero();
  // With many features, sweeps soon cost more than the passes over the data that they save.
  const Index most_sweeps = std::clamp<Index>(20'000'000 / (covered * covered + 400 * count + 1), 20, 2000);
  for (Index sweep = 0; sweep < most_sweeps; ++sweep) {
    double largest = 0;
    for (Index j = 0; j < count; ++j) {
      const double start = problem.start[j], step = end[j] - start, threshold = problem.thresholds[j];
      const double product = (places[j] < 0 ? diagonal_[j] * step : of_covered[places[j]]) +
                             corrections_.row(j).dot(of_corrections);
      const double pull =
          -(problem.slopes[j] + drift[j] + problem.ridges[j] * start + damping_ * (product - own[j] * step));
      if (start == 0 && step == 0 && std::abs(pull) <= threshold) continue;
      const double curvature = damping_ * std::max<double>(own[j], least_curvature) + problem.ridges[j];
      double best = start + step_under_skew((pull - threshold) / curvature, hessian_.skews[j]);
      if (best <= 0)
        best = std::min(0.0, start + step_under_skew((pull + threshold) / curvature, hessian_.skews[j]));
      const double change = best - end[j];
      if (best != 0 && curvature * std::abs(change) < 1e-3 * accuracy) continue;
      largest = std::max(largest, curvature * std::abs(change));
      end[j] = best;
      if (places[j] >= 0) of_covered += static_cast<float>(change) * hessian_.values.row(places[j]);
      of_corrections += static_cast<float>(change) * corrections_.row(j).cwiseProduct(sign);
    }
    if (largest <= accuracy / 2) break;
  }
}

void LassoModel::learn(const LassoProblem& problem, std::span<const double> end,
                       std::span<const double> slopes, bool accepted) {
  damping_ = accepted ? std::max(1.0, damping_ / 2) : 3 * damping_;
  const Index count = std::ssize(end);
  Vector<float> step(count), residual(count);
  for (Index j = 0; j < count; ++j) {
    const double move = end[j] - problem.start[j], skew = hessian_.skews[j];
    // The corrections learn only what the skews do not explain.
    const double exponent = std::min(skew * move, 8.0);
    const double explained = skew == 0 ? 0 : diagonal_[j] * (std::expm1(exponent) - exponent) / skew;
    step[j] = static_cast<float>(move);
    residual[j] = static_cast<float>(slopes[j] - problem.slopes[j] - explained);
  }
  residual -= uncorrected(step);
  if (is_first_) drift_ = {problem.features, residual - correction(step)};
  if (!accepted) drift_ = {};
  if (residual.allFinite()) secants_.push_back({{problem.features, step}, {problem.features, residual}});
  if (std::ssize(secants_) > remembered) secants_.pop_front();
  hessian_ = {};
}

}  // namespace pansurv
