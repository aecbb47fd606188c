#include "analyses/risk/score_slopes.hpp"

#include <algorithm>
#include <cmath>

#include "survival/cox_kernel.hpp"

namespace pansurv {
namespace {

/// The secant method for the root of a rising derivative, within a bracket. It needs no second derivative,
/// so one pass of the kernel serves a whole panel of outcomes.
class SlopeSearch {
 public:
  /// `deviation` is that of the score.
  SlopeSearch(double deviation, double events)
      : deviation_(deviation), curvature_(events * deviation * deviation) {}

  double slope() const { return slope_; }
  bool is_over() const { return converged_ || !(std::abs(slope_) * deviation_ < steepest); }
  double result() const { return converged_ ? slope_ : not_a_number; }

  /// Takes the derivative of the loss at slope().
  void advance(double derivative) {
    (derivative > 0 ? high_ : low_) = slope_;
    const double secant = (derivative - last_derivative_) / (slope_ - last_slope_);
    if (secant > 0) curvature_ = secant;
    // A step leaves about this share of its length to go, since the secant spans the step before.
    const double left = secant > 0 ? std::min(1.0, std::abs(slope_ - last_slope_) * deviation_) : 1;
    last_slope_ = slope_;
    last_derivative_ = derivative;
    const double longest = 1 / deviation_ + std::abs(slope_);
    slope_ -= std::clamp(derivative / curvature_, -longest, longest);
    if (slope_ < low_ || slope_ > high_) slope_ = (low_ + high_) / 2;
    converged_ = left * std::abs(slope_ - last_slope_) * deviation_ < 1e-6;
  }

 private:
  /// A log hazard ratio for one deviation beyond this is on its way to infinity.
  static constexpr double steepest = 50;

  double deviation_, curvature_;
  double slope_ = 1, last_slope_ = not_a_number, last_derivative_ = not_a_number;
  double low_ = -infinity, high_ = infinity;
  bool converged_ = false;
};

}  // namespace

std::vector<double> score_slopes(const RiskSets& risk_sets, const Matrix<double>& scores) {
  constexpr int most_passes = 40;
  const Communicator& comm = risk_sets.comm();
  const auto people = static_cast<double>(comm.sum_of(scores.rows()));
  Eigen::RowVectorXd means = scores.colwise().sum() / people;
  comm.sum(means.data(), means.size());
  Eigen::RowVectorXd variances = (scores.rowwise() - means).colwise().squaredNorm() / people;
  comm.sum(variances.data(), variances.size());
  std::vector<Index> fitted = places_in({0, scores.cols()});
  std::erase_if(fitted, [&](Index k) { return risk_sets.outcome(k).events == 0 || !(variances[k] > 0); });

  std::vector<double> slopes(scores.cols(), not_a_number);
  // Narrow panels stay in the cache, and few outcomes wait for the slowest.
  constexpr Index width = CoxKernel<double>::lanes;
  using Panel = Eigen::Array<double, Eigen::Dynamic, width, Eigen::RowMajor>;
  Panel own(scores.rows(), width), working(scores.rows(), width);
  for (std::vector<Index> panel : risk_sets.panels(fitted, width)) {
    std::vector<SlopeSearch> searches;
    for (Index& k : panel) {
      k = fitted[k];
      searches.emplace_back(std::sqrt(variances[k]), static_cast<double>(risk_sets.outcome(k).events));
    }
    own.setZero();
    for (Index i = 0; i < scores.rows(); ++i) {
      for (Index lane = 0; lane < std::ssize(panel); ++lane)
        own(i, lane) = scores(i, panel[lane]) - means[panel[lane]];
    }
    CoxKernel<double> kernel(risk_sets, panel);
    for (int pass = 0; pass < most_passes && !std::ranges::all_of(searches, &SlopeSearch::is_over); ++pass) {
      Eigen::Array<double, 1, width> trial = Eigen::Array<double, 1, width>::Zero(), derivatives = trial;
      for (Index lane = 0; lane < std::ssize(panel); ++lane)
        trial[lane] = searches[lane].is_over() ? 0 : searches[lane].slope();
      for (Index i = 0; i < own.rows(); ++i) working.row(i) = own.row(i) * trial;
      kernel.loss(working.data());
      kernel.gradient(working.data());
      for (Index i = 0; i < own.rows(); ++i) derivatives += own.row(i) * working.row(i);
      comm.sum(derivatives.data(), width);
      for (Index lane = 0; lane < std::ssize(panel); ++lane) {
        if (!searches[lane].is_over()) searches[lane].advance(derivatives[lane]);
      }
    }
    for (Index lane = 0; lane < std::ssize(panel); ++lane) slopes[panel[lane]] = searches[lane].result();
  }
  return slopes;
}

}  // namespace pansurv
