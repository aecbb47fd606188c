#include "models/linear/schoenfeld_curves.hpp"

#include <Eigen/Cholesky>
#include <cmath>
#include <limits>

#include "core/product.hpp"
#include "features/formula.hpp"
#include "stats/statistics.hpp"

namespace pansurv {
namespace {

constexpr Index most_curve_points = 26;
constexpr Index fewest_events_for_curve = 20;

/// Round times from the 1st to the 99th percentile, so that none is the time of a person's event.
std::vector<double> round_times_among(std::vector<double> years) {
  const double low = quantile(years, 0.01), high = quantile(years, 0.99);
  const double finest = (high - low) / (most_curve_points - 1);
  const double power = std::pow(10, std::floor(std::log10(finest)));
  const double step = power * (finest <= 2 * power ? 2 : (finest <= 5 * power ? 5 : 10));
  std::vector<double> times;
  for (auto i = static_cast<Index>(std::ceil(low / step));
       static_cast<double>(i) * step <= high && std::ssize(times) < most_curve_points; ++i)
    times.push_back(static_cast<double>(i) * step);
  return times;
}

/// A row for each time: 1, the time, and the spline's curved terms.
Matrix<double> spline_of_time(const std::vector<double>& years, const std::vector<double>& knots) {
  const Index count = std::ssize(knots);
  Matrix<double> basis(years.size(), count);
  for (Index t = 0; t < basis.rows(); ++t) {
    basis(t, 0) = 1;
    basis(t, 1) = years[t] - knots.front();
    for (Index k = 0; k + 2 < count; ++k)
      basis(t, 2 + k) = restricted_cubic(years[t], {knots.front(), knots[k], knots[count - 2], knots.back()});
  }
  return basis;
}

/// [points, terms]. Row k of `weights` has a factor for each event time, with which the residuals sum to
/// coefficient k of a curve, and `at_points` takes those coefficients to the curve. Collective.
Matrix<double> robust_curve_variances(const CoxOptimum& optimum, const Matrix<double>& weights,
                                      const Matrix<double>& at_points, Index terms) {
  const Index people = optimum.design.people();
  std::vector<Matrix<double>> influences(weights.rows(), Matrix<double>(people, optimum.design.cols()));
  for (Index k = 0; k < weights.rows(); ++k) {
    const std::span<const double> factors(&weights(k, 0), weights.cols());
    multiply(factor(optimum.snapshot.score_residuals(optimum.design, factors)), factor(optimum.covariance),
             influences[k].data());
  }
  Matrix<double> variances(at_points.rows(), terms), of_term(people, weights.rows());
  for (Index j = 0; j < terms; ++j) {
    for (Index k = 0; k < weights.rows(); ++k) of_term.col(k) = influences[k].col(j);
    const Matrix<double> covariance = optimum.sandwich->variance_of_sum(of_term);
    variances.col(j) = (at_points * covariance).cwiseProduct(at_points).rowwise().sum();
  }
  return variances;
}

}  // namespace

SchoenfeldCurves::SchoenfeldCurves(std::vector<double> deviations, Index outcomes)
    : deviations_(std::move(deviations)),
      outcomes_(outcomes),
      years_(most_curve_points * outcomes, not_a_number),
      log_ratios_(years_.size() * deviations_.size(), std::numeric_limits<float>::quiet_NaN()),
      errors_(log_ratios_) {}

void SchoenfeldCurves::add(const CoxOptimum& optimum, const Matrix<double>& residuals, const NewtonFit& fit) {
  const Timeline& timeline = optimum.timeline;
  const Index outcome = optimum.outcome, terms = std::ssize(deviations_);
  const RiskSets::OfOutcome& cases = optimum.risk_sets.outcome(outcome);
  std::vector<double> years, of_each_event;
  Vector<double> weights(cases.times.size());
  for (const RiskSets::EventTime& time : cases.times) {
    weights[std::ssize(years)] = time.events * time.mean_weight;
    years.push_back(static_cast<double>(time.tick % timeline.ticks_per_stratum) * timeline.days_per_tick /
                    days_per_year);
    of_each_event.insert(of_each_event.end(), time.events, years.back());
  }
  const std::vector<double> knots = spline_knots(of_each_event, 4);
  if (cases.events < fewest_events_for_curve || knots.size() < 2) return;

  // Weighted least squares takes the residuals of all times to the spline's coefficients.
  const std::vector<double> points = round_times_among(std::move(of_each_event));
  const Matrix<double> basis = spline_of_time(years, knots), at_points = spline_of_time(points, knots);
  const Matrix<double> gram = basis.transpose() * weights.asDiagonal() * basis;
  const Matrix<double> to_coefficients = weights.sum() * gram.ldlt().solve(basis.transpose());
  const Matrix<double> smoother = at_points * to_coefficients;
  const Matrix<double> departures = (smoother * residuals) * optimum.covariance;
  const Matrix<double> variances =
      optimum.sandwich != nullptr
          ? robust_curve_variances(optimum, to_coefficients, at_points, terms)
          : (smoother.cwiseAbs2() * weights / weights.sum()) * optimum.covariance.diagonal().transpose();

  for (Index point = 0; point < std::ssize(points); ++point) {
    years_[point * outcomes_ + outcome] = points[point];
    for (Index j = 0; j < terms; ++j) {
      if (fit.states[j] != TermState::estimated) continue;
      const Index cell = (point * terms + j) * outcomes_ + outcome;
      log_ratios_[cell] = static_cast<float>((fit.coefficients[j] + departures(point, j)) / deviations_[j]);
      errors_[cell] = static_cast<float>(std::sqrt(variances(point, j)) / deviations_[j]);
    }
  }
}

Archive SchoenfeldCurves::archive() const {
  const Shape shape{most_curve_points, std::ssize(deviations_), outcomes_};
  Archive stored;
  stored.put("years", years_, {most_curve_points, outcomes_});
  stored.put("log_ratio", log_ratios_, shape);
  stored.put("error", errors_, shape);
  return stored;
}

}  // namespace pansurv
