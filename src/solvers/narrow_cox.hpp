#pragma once

#include <optional>

#include "solvers/linear_loss.hpp"
#include "survival/risk_sets.hpp"

namespace pansurv {

/// The Cox loss of one outcome and a handful of terms, with its Hessian.
///
/// LinearCox would leave all lanes but one empty for that, so this copy puts people side by side instead, and
/// is several times as fast. It takes no care of extreme scores, and leaves those to LinearCox.
class NarrowCox {
 public:
  /// `risk_sets` have one outcome, no weights and no retention, and must outlive this. `design` is
  /// [people, terms].
  NarrowCox(const RiskSets& risk_sets, const Matrix<double>& design);

  /// Nothing if the terms are many, or the scores lie far apart. Collective.
  std::optional<LinearLoss::Evaluation> evaluate(const Eigen::RowVectorXd& coefficients,
                                                 Matrix<double>& hessian);

 private:
  /// Row 0 sums the ratios, and the others their products with a term. The columns are the event times' risk
  /// sets, and then their events. Collective.
  Matrix<double> moments() const;

  const RiskSets* risk_sets_;
  Index times_;
  Matrix<double> terms_;  ///< [terms, people], and empty if those are many
  /// Someone is at risk at event times first..last-1.
  std::vector<int> first_, last_;
  std::vector<int> cases_;
  Eigen::RowVectorXd ratios_;
};

}  // namespace pansurv
