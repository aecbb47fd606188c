#pragma once

#include "solvers/newton.hpp"
#include "solvers/schoenfeld.hpp"
#include "storage/archive.hpp"
#include "survival/risk_sets.hpp"

namespace pansurv {

/// Each term's log hazard ratio as a curve of time: Grambsch and Therneau's scaled Schoenfeld residuals,
/// smoothed by a restricted cubic spline. It shows how a ratio departs from proportional hazards.
class SchoenfeldCurves {
 public:
  /// `deviations` are the terms' original units for each standardised one.
  SchoenfeldCurves(std::vector<double> deviations, Index outcomes);

  /// `residuals` are CoxSnapshot's Schoenfeld residuals. An outcome with too few events gets no curves.
  /// Collective.
  void add(const CoxOptimum& optimum, const Matrix<double>& residuals, const NewtonFit& fit);
  /// "years" [points, outcomes], which NaN pads, and "log_ratio" and "error" [points, terms, outcomes].
  Archive archive() const;

 private:
  std::vector<double> deviations_;
  Index outcomes_;
  std::vector<double> years_;
  std::vector<float> log_ratios_;
  std::vector<float> errors_;
};

}  // namespace pansurv
