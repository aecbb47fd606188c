#pragma once

#include "parallel/communicator.hpp"
#include "solvers/linear_loss.hpp"

namespace pansurv {

/// The part of a local model of the loss that no Hessian can stand in for.
///
/// With far fewer events than features, a step can single out a disease's few cases: each one's share p of
/// its own risk set then grows exponentially and saturates. So a case whose score moves by d adds log(1 - p +
/// p e^d) - p d to the model, which costs no pass over the data. Matrices have a row for each of this rank's
/// outcomes.
class CaseTerms {
 public:
  /// Follows those of all outcomes that are rare enough, and keeps the cases of `mine`. Collective.
  CaseTerms(LinearLoss& loss, Index outcomes, Range mine, Index features);

  /// The features that steps have columns for.
  void set_features(const std::vector<Index>& features);
  /// Adds the terms' gradient at `steps` to `slopes`. `shares` are Evaluation::case_shares where the steps
  /// start.
  void add_slopes(const Matrix<float>& shares, const Vector<double>& task_weights, const Matrix<float>& steps,
                  Matrix<float>& slopes) const;

 private:
  std::vector<Matrix<float>> cases_;  ///< [outcome][case, feature], the features in use first
  std::vector<Index> order_;
};

}  // namespace pansurv
