#pragma once

#include "solvers/sandwich.hpp"
#include "survival/cox_snapshot.hpp"

namespace pansurv {

/// One outcome's Cox fit, at its optimum.
struct CoxOptimum {
  const RiskSets& risk_sets;
  const Timeline& timeline;
  Index outcome;
  const CoxSnapshot& snapshot;
  TermRows design;
  const Matrix<double>& covariance;  ///< the inverse Hessian
  const Sandwich* sandwich;          ///< null unless people are weighted or come in clusters
};

/// Grambsch and Therneau's test of proportional hazards: the score test of coefficients that change linearly
/// with the Kaplan-Meier transform of time. With a sandwich, it is the robust score test.
struct SchoenfeldTest {
  /// The first `terms` columns of the design are tested. Collective.
  SchoenfeldTest(const CoxOptimum& optimum, Index terms);

  Matrix<double> residuals;     ///< as CoxSnapshot gives them
  Eigen::RowVectorXd of_terms;  ///< chi-squared with one degree of freedom; NaN for a term that was dropped
  double global = not_a_number;
  Index degrees = 0;  ///< of freedom of the global test
};

}  // namespace pansurv
