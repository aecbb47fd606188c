#include "analyses/risk/risk_intervals.hpp"

#include <algorithm>
#include <cmath>

#include "fitting/selection.hpp"
#include "fitting/stratum_labels.hpp"
#include "solvers/sandwich.hpp"
#include "stats/statistics.hpp"
#include "survival/kaplan_meier.hpp"

namespace pansurv {
namespace {

Index steps_until(const BaselineHazard& baseline, double day) {
  return std::ranges::upper_bound(baseline.times, day) - baseline.times.begin();
}

/// [outcomes * terms, terms] for standardised terms. A term without a standard error is taken as known, and
/// an outcome without any gets NaN.
Matrix<double> standardised_covariances(const std::vector<double>& stored, const Encoder& encoder) {
  const Index terms = encoder.terms();
  Matrix<double> all = Matrix<double>::Map(stored.data(), std::ssize(stored) / terms, terms);
  for (Index first = 0; first < all.rows(); first += terms) {
    auto own = all.middleRows(first, terms);
    if (own.array().isNaN().all()) continue;
    for (Index a = 0; a < terms; ++a) {
      for (Index b = 0; b < terms; ++b)
        own(a, b) = std::isnan(own(a, b)) ? 0 : own(a, b) * encoder.deviations()[a] * encoder.deviations()[b];
    }
  }
  return all;
}

/// For each outcome, the factor by which clusters raise the variance of its incidence rate, and so about that
/// of its baseline hazard. It is at least 1. Collective.
std::vector<double> design_effects_of_rates(const Workspace& workspace, const RiskProblem& problem,
                                            const RiskSample& sample) {
  std::vector<double> effects(problem.outcomes, 1);
  if (!has_clusters(workspace.study)) return effects;
  const Communicator& comm = problem.comm;
  const Sandwich sandwich(comm, clusters_of(workspace, sample.rows));
  for (Index k = 0; k < problem.outcomes; ++k) {
    Matrix<double> events = Matrix<double>::Zero(std::ssize(sample.rows), 1), times = events;
    for (const Subject& s : subjects_at_risk(sample.timeline, k)) {
      events(s.person, 0) = s.ending == Ending::event ? sample.weights[s.person] : 0;
      times(s.person, 0) = sample.weights[s.person] * static_cast<double>(s.exit - s.entry);
    }
    const double cases = comm.sum_of(events.sum());
    if (cases == 0) continue;
    const Matrix<double> residuals = events - cases / comm.sum_of(times.sum()) * times;
    const double independent = comm.sum_of(residuals.squaredNorm());
    effects[k] = std::fmax(sandwich.variance_of_sum(residuals)(0, 0) / independent, 1.0);
  }
  return effects;
}

}  // namespace

Archive fit_risk_intervals(const Workspace& workspace, const RiskProblem& problem, const Hazards& hazards,
                           const FittedModel& model, int fold, const Encoder& encoder, const Rows& training) {
  const Communicator& comm = problem.comm;
  const Index outcomes = problem.outcomes, terms = encoder.terms(), strata = std::ssize(hazards.strata);
  // The intervals take outcomes x terms x terms products for each person.
  constexpr Index most_covariances = 1'000'000;
  if (outcomes * terms * terms > most_covariances || !model.has("covariance", fold)) return {};

  const RiskSample sample(problem, training, problem.followed);
  std::vector<Index> first{0};
  for (Index b = 0; b < outcomes * strata; ++b)
    first.push_back(first.back() + std::ssize(hazards.baselines[b / strata][b % strata].times));
  std::vector<double> weights(first.back()), squares(first.back());
  Matrix<double> sums = Matrix<double>::Zero(outcomes, terms + 1), covariances;
  const std::vector<int> places = hazards.strata_of(sample.stratum_names);
  comm.agree([&] {
    covariances = standardised_covariances(model.read<double>("covariance", fold), encoder);
    encoder.encode(sample.rows, [&](Range block, const Matrix<double>& values) {
      const double no_score = 0;
      for (Index k = 0; k < outcomes; ++k) {
        if (hazards.rules[k].source != SlopeSource::as_fitted) continue;
        for (const Subject& s : subjects_of(sample.timeline, k, block, &no_score, 0)) {
          const double weight = sample.weights[s.person];
          if (s.ending != Ending::event || weight == 0) continue;
          sums.row(k).head(terms) += weight * values.row(s.person - block.begin);
          sums(k, terms) += weight;
          const int stratum = places[sample.strata[s.person]];
          // The hazards were laid on ticks of their own, which are within a second of these.
          const double day = static_cast<double>(s.exit % sample.timeline.ticks_per_stratum + 2) *
                             sample.timeline.days_per_tick;
          const Index step = steps_until(hazards.baselines[k][stratum], day);
          if (step == 0) continue;
          weights[first[k * strata + stratum] + step - 1] += weight;
          squares[first[k * strata + stratum] + step - 1] += weight * weight;
        }
      }
    });
  });
  comm.sum(weights);
  comm.sum(squares);
  comm.sum(sums.data(), sums.size());

  const std::vector<double> design_effects = design_effects_of_rates(workspace, problem, sample);
  std::vector<double> variances;
  for (Index b = 0; b < outcomes * strata; ++b) {
    double last = 0, sum = 0;
    for (const double cumulative : hazards.baselines[b / strata][b % strata].cumulative) {
      const std::size_t t = variances.size();
      const double rise = cumulative - std::exchange(last, cumulative);
      sum += rise * rise * (weights[t] > 0 ? squares[t] / (weights[t] * weights[t]) : 1);
      variances.push_back(design_effects[b / strata] * sum);
    }
  }
  Matrix<double> centres = sums.leftCols(terms);
  for (Index k = 0; k < outcomes; ++k)
    centres.row(k) *= sums(k, terms) > 0 ? 1 / sums(k, terms) : not_a_number;
  Archive stored;
  stored.put("interval/baseline_variance", variances);
  stored.put_matrix("interval/centre", centres);
  stored.put_matrix("interval/covariance", covariances);
  return stored;
}

RiskIntervals::RiskIntervals(const Archive& stored, Predictor predictor)
    : hazards_(stored),
      predictor_(std::move(predictor)),
      strata_columns_(stored.get<std::string>("strata_columns")),
      first_(stored.get<Index>("baseline/first")),
      variances_(stored.get<double>("interval/baseline_variance")),
      centres_(stored.matrix<Matrix<double>>("interval/centre")),
      covariances_(stored.matrix<Matrix<double>>("interval/covariance")) {}

double RiskIntervals::baseline_variance(Index outcome, int stratum, double from, double until) const {
  const BaselineHazard& baseline = hazards_.baselines[outcome][stratum];
  const Index first = first_[outcome * std::ssize(hazards_.strata) + stratum];
  const auto variance_at = [&](double day) {
    const Index steps = steps_until(baseline, day);
    return steps == 0 ? 0 : variances_.at(first + steps - 1);
  };
  const double rise = baseline.at(until) - baseline.at(from);
  return rise > 0 ? (variance_at(until) - variance_at(from)) / (rise * rise) : not_a_number;
}

void RiskIntervals::fill(const Cohort& cohort, std::span<const Index> rows, std::span<const Index> places,
                         std::span<const double> horizons, const double* risks, float* lower,
                         float* upper) const {
  const FollowUp follow_up = cohort.follow_up(rows, {});
  const std::vector<int> strata = hazards_.strata_of(stratum_labels(cohort, rows, strata_columns_));
  const Index outcomes = centres_.rows(), terms = centres_.cols();
  predictor_.encoder().encode(rows, [&](Range block, const Matrix<double>& values) {
    for (Index i = block.begin; i < block.end; ++i) {
      const double origin = hazards_.scale == TimeScale::age ? follow_up.age[i] * days_per_year : 0;
      for (Index k = 0; k < outcomes && strata[i] >= 0; ++k) {
        const Eigen::RowVectorXd away = values.row(i - block.begin) - centres_.row(k);
        double of_ratio = 0;
        for (Index t = 0; t < terms; ++t) of_ratio += away[t] * away.dot(covariances_.row(k * terms + t));
        Index cell = (places[i] * outcomes + k) * std::ssize(horizons);
        for (const double horizon : horizons) {
          const double variance = of_ratio + baseline_variance(k, strata[i], origin + follow_up.entry[i],
                                                               origin + horizon * days_per_year);
          const double factor = std::exp(z_95 * std::sqrt(variance)), log_survival = std::log1p(-risks[cell]);
          lower[cell] = static_cast<float>(-std::expm1(log_survival / factor));
          upper[cell++] = static_cast<float>(-std::expm1(log_survival * factor));
        }
      }
    }
  });
}

}  // namespace pansurv
