#include "analyses/evaluation/smooth_calibration.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "features/formula.hpp"
#include "stats/small_newton.hpp"

namespace pansurv {
namespace {

/// People with nearly the same risk. The fit runs over a thousand of these, whatever the number of people.
struct RiskBin {
  Index people = 0;
  double weight = 0, logit = 0;
  std::array<double, 2> mass{}, squared_mass{};  ///< of the controls, and of the cases
};

double inverse_logit(double x) { return 1 / (1 + std::exp(-x)); }

/// `logits` descend, as the sample's people do.
std::vector<RiskBin> bins_of_risk(const HorizonSample& sample, const std::vector<double>& logits) {
  constexpr double most_bins = 1000;
  const double width = (logits.front() - logits.back()) / most_bins;
  std::vector<RiskBin> bins;
  double top = infinity;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    if (logits[i] < top - width) {
      bins.emplace_back();
      top = logits[i];
    }
    const HorizonSample::Person& person = sample.people()[i];
    const double mass = sample.mass_of(person);
    ++bins.back().people;
    bins.back().weight += person.weight;
    bins.back().logit += person.weight * logits[i];
    bins.back().mass[person.is_case] += mass;
    bins.back().squared_mass[person.is_case] += mass * mass;
  }
  for (RiskBin& bin : bins) bin.logit /= bin.weight;
  return bins;
}

struct LogisticFit {
  Vector<double> coefficients;
  Matrix<double> covariance;
};

/// Each person's share of the gradient, where `risks` are the bins' fitted ones.
Matrix<double> score_residuals(const HorizonSample& sample, const Matrix<double>& design,
                               const std::vector<RiskBin>& bins, const Eigen::ArrayXd& risks) {
  Matrix<double> residuals(std::ssize(sample.people()), design.cols());
  Index i = 0;
  for (Index b = 0; b < design.rows(); ++b) {
    for (const Index end = i + bins[b].people; i < end; ++i) {
      const HorizonSample::Person& person = sample.people()[i];
      residuals.row(i) = sample.mass_of(person) * (person.is_case - risks[b]) * design.row(b);
    }
  }
  return residuals;
}

std::optional<LogisticFit> fit_binned_logistic(const HorizonSample& sample, const Matrix<double>& design,
                                               const std::vector<RiskBin>& bins,
                                               const VarianceOf& over_clusters) {
  const Index size = design.rows();
  Eigen::ArrayXXd mass(size, 2), squared_mass(size, 2);
  for (Index b = 0; b < size; ++b) {
    mass.row(b) << bins[b].mass[0], bins[b].mass[1];
    squared_mass.row(b) << bins[b].squared_mass[0], bins[b].squared_mass[1];
  }
  const Eigen::ArrayXd total = mass.rowwise().sum();
  const auto weighted_products = [&](const Eigen::ArrayXd& weights) -> Matrix<double> {
    return design.transpose() * weights.matrix().asDiagonal() * design;
  };
  Vector<double> start = Vector<double>::Zero(design.cols());
  start[0] = std::log(mass.col(1).sum() / mass.col(0).sum());
  SmallNewton search(start);
  for (int iteration = 0; iteration < 60; ++iteration) {
    const Eigen::ArrayXd scores = (design * search.trial()).array(), odds = scores.exp(),
                         risks = odds / (1 + odds);
    const double loss = (total * odds.log1p() - mass.col(1) * scores).sum();
    const Vector<double> gradient = design.transpose() * (total * risks - mass.col(1)).matrix();
    if (!search.accept(loss, gradient, weighted_products(total * risks * (1 - risks)))) continue;
    const double length = search.step().lpNorm<Eigen::Infinity>();
    if (length > 1e-6) {
      search.step() /= std::max(length / 2, 1.0);
      continue;
    }
    const Matrix<double> root = search.finish(), bread = root.transpose() * root;
    const Matrix<double> meat = over_clusters ? over_clusters(score_residuals(sample, design, bins, risks))
                                              : weighted_products(squared_mass.col(0) * risks.square() +
                                                                  squared_mass.col(1) * (1 - risks).square());
    return LogisticFit{search.point(), bread * meat * bread};
  }
  return std::nullopt;
}

}  // namespace

bool SmoothCalibration::fit(const HorizonSample& sample, const VarianceOf& over_clusters) {
  constexpr double least_risk = 1e-9;
  std::vector<double> logits;
  logits.reserve(sample.people().size());
  for (const HorizonSample::Person& person : sample.people()) {
    const double risk = std::clamp(person.risk, least_risk, 1 - least_risk);
    logits.push_back(std::log(risk / (1 - risk)));
  }
  const std::vector<double> rising(logits.rbegin(), logits.rend());
  const double from = quantile_of_sorted(rising, 1, 100), to = quantile_of_sorted(rising, 99, 100);
  if (!(to - from > 1e-6)) return false;
  // Harrell's knots, and fewer of them where cases are few.
  std::vector<double> knots;
  for (const Index percent : std::min(sample.cases(), sample.controls()) < 100
                                 ? std::vector<Index>{10, 50, 90}
                                 : std::vector<Index>{5, 35, 65, 95})
    knots.push_back(quantile_of_sorted(rising, percent, 100));
  knots.erase(std::unique(knots.begin(), knots.end()), knots.end());
  const auto terms_at = [&](double x) {
    Eigen::RowVectorXd terms(std::max<Index>(std::ssize(knots), 2));
    terms.head(2) << 1, (x - (from + to) / 2) / (to - from) * 4;
    for (Index k = 2; k < terms.size(); ++k)
      terms[k] = restricted_cubic(x, {knots.front(), knots[k - 2], knots[knots.size() - 2], knots.back()}) /
                 (to - from) * 4;
    return terms;
  };

  const std::vector<RiskBin> bins = bins_of_risk(sample, logits);
  Matrix<double> design(std::ssize(bins), terms_at(0).size());
  for (Index b = 0; b < design.rows(); ++b) design.row(b) = terms_at(bins[b].logit);
  const std::optional<LogisticFit> curve = fit_binned_logistic(sample, design, bins, over_clusters);
  if (!curve) return false;

  for (Index point = 0; point < points; ++point) {
    const double x = from + (to - from) * static_cast<double>(point) / (points - 1);
    const Eigen::RowVectorXd terms = terms_at(x);
    const double score = terms.dot(curve->coefficients),
                 margin = z_95 * std::sqrt((terms * curve->covariance).dot(terms));
    predicted_.push_back(inverse_logit(x));
    observed_.push_back(inverse_logit(score));
    intervals_.insert(intervals_.end(), {inverse_logit(score - margin), inverse_logit(score + margin)});
  }
  std::vector<std::pair<double, double>> distances;
  double total = 0, sum = 0;
  for (Index b = 0; b < design.rows(); ++b) {
    const double distance =
        std::abs(inverse_logit(design.row(b).dot(curve->coefficients)) - inverse_logit(bins[b].logit));
    distances.emplace_back(distance, bins[b].weight);
    total += bins[b].weight;
    sum += bins[b].weight * distance;
  }
  std::ranges::sort(distances);
  indices_.push_back(sum / total);
  for (const double share : {0.5, 0.9}) {
    double below = 0;
    indices_.push_back(std::ranges::find_if(distances, [&](const auto& bin) {
                         return (below += bin.second) >= share * total;
                       })->first);
  }
  indices_.push_back(distances.back().first);
  return true;
}

void SmoothCalibration::add(const HorizonSample& sample, const VarianceOf& over_clusters, int min_events) {
  ++horizons_;
  const bool enough =
      std::min(sample.cases(), sample.controls()) >= std::max<Index>(fewest_cases, min_events);
  if (enough && sample.reaches_horizon() && fit(sample, over_clusters)) return;
  predicted_.resize(horizons_ * points, not_a_number);
  observed_.resize(horizons_ * points, not_a_number);
  intervals_.resize(2 * horizons_ * points, not_a_number);
  indices_.resize(4 * horizons_, not_a_number);
}

void SmoothCalibration::record(Findings& findings) const {
  findings.add("calibration/smooth/predicted", predicted_, {horizons_, points});
  findings.add("calibration/smooth/observed", observed_, {horizons_, points});
  findings.add("calibration/smooth/observed_interval", intervals_, {horizons_, points, 2});
  findings.add("calibration/smooth/indices", indices_, {horizons_, 4});
}

}  // namespace pansurv
