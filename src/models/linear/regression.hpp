#pragma once

#include "models/linear/outcome_estimates.hpp"
#include "models/linear/regression_terms.hpp"
#include "solvers/sandwich.hpp"

namespace pansurv {

// What the regressions share that fit each outcome to its optimum. Outcomes count from the job's first.

/// What one kind of regression adds: its loss. Every member that takes coefficients is collective.
class Regression {
 public:
  explicit Regression(RegressionSetting given) : setting(std::move(given)) {}
  virtual ~Regression() = default;

  /// The loss of the job's outcomes on this design, which serves until the next call. Collective.
  virtual LinearLoss& loss_on(Design<double>& design) = 0;
  virtual LinearLoss::Evaluation with_hessians(std::span<const Index> outcomes,
                                               const Matrix<double>& coefficients,
                                               std::vector<Matrix<double>>& hessians) = 0;
  /// Each person's share of the gradient, for a sandwich.
  virtual Matrix<double> influences(Index outcome, const Eigen::RowVectorXd& coefficients) = 0;
  /// This rank's people, or episodes, that have the outcome.
  virtual std::vector<int> cases(Index outcome) const = 0;

  /// Sees each optimum, with its inverse Hessian.
  virtual void inspect(Index /*outcome*/, const NewtonFit& /*fit*/, const Matrix<double>& /*covariance*/) {}
  /// If the reported coefficients are a multiple of the fitted ones: that multiple, after `covariance` has
  /// become theirs.
  virtual double to_reported(Index /*outcome*/, const NewtonFit& /*fit*/,
                             Matrix<double>& /*covariance*/) const {
    return 1;
  }
  /// Why an outcome that has events has no loss.
  virtual std::string why_unfitted(Index /*outcome*/) const { return no_weighted_events; }

  const RegressionSetting setting;
};

/// Fits the job's outcomes, and tests their terms if the job asks for that. `sandwich` is empty unless errors
/// are robust. Collective.
OutcomeEstimates fit_regression(const FitJob& job, Regression& regression,
                                const std::optional<Sandwich>& sandwich);

/// Notes the outcomes that have events, but none with any weight. Collective.
void note_weightless_outcomes(const FitJob& job, const LinearLoss& loss, FitNotes& notes);

/// A bootstrap refit keeps only its coefficients. Collective.
inline bool is_refit(const FitJob& job) { return job.comm.any(!job.training.weights.empty()); }

/// For the training people: by the values of `cluster` if that names a column, and otherwise by the split's
/// clusters if the job has valid errors. Empty if errors need not be `robust`. Collective.
std::optional<Sandwich> sandwich_of(const FitJob& job, const std::string& cluster, bool robust);

}  // namespace pansurv
