#pragma once

#include "analyses/risk/risk_fit.hpp"
#include "fitting/fitted_model.hpp"
#include "fitting/workspace.hpp"

namespace pansurv {

// A 95% interval for a person's risk from a regression of hazards that is taken as fitted. It is symmetric in
// log(-log(1 - risk)), and adds the variance of the baseline hazard over the person's span to that of their
// log hazard ratio against the cases' mean. The hazard of death is taken as known.

/// What the intervals need besides the model; empty if the model can have none. Collective.
Archive fit_risk_intervals(const Workspace& workspace, const RiskProblem& problem, const Hazards& hazards,
                           const FittedModel& model, int fold, const Encoder& encoder, const Rows& training);

/// Not collective.
class RiskIntervals {
 public:
  /// `stored` is a risk file with the group "interval", and `predictor` the same fit.
  RiskIntervals(const Archive& stored, Predictor predictor);

  /// `risks`, `lower` and `upper` are [people, outcomes, horizons], and rows[i] is person places[i] of them.
  void fill(const Cohort& cohort, std::span<const Index> rows, std::span<const Index> places,
            std::span<const double> horizons, const double* risks, float* lower, float* upper) const;

 private:
  /// Of the logarithm of the baseline hazard's rise between two times.
  double baseline_variance(Index outcome, int stratum, double from, double until) const;

  Hazards hazards_;
  Predictor predictor_;
  std::vector<std::string> strata_columns_;
  std::vector<Index> first_;       ///< of each baseline's times in `variances_`
  std::vector<double> variances_;  ///< cumulative, like the hazards
  Matrix<double> centres_;         ///< [outcomes, terms]
  Matrix<double> covariances_;     ///< [outcomes * terms, terms], of standardised terms
};

}  // namespace pansurv
