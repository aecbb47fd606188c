#pragma once

#include <deque>
#include <vector>

#include "solvers/term_covariance.hpp"

namespace pansurv {

/// A stand-in for the Hessians of some outcomes over a growing list of features: for each outcome a multiple
/// of the features' covariance, corrected by BFGS updates from the last few steps. Only the gradient decides
/// where the optimum is, so this needs to be no more than close. Every matrix has a row for each outcome.
class SecantHessian {
 public:
  /// A step, and how far the gradient's change over it differed from what the covariance predicts.
  /// Both are zero for features that joined later.
  struct Secant {
    Matrix<float> step;
    Matrix<float> residual;
  };

  explicit SecantHessian(Vector<float> curvatures) : curvatures_(std::move(curvatures)) {}

  /// The covariance of the features in the list. Earlier features keep their places.
  void set_covariance(TermCovariance covariance);
  void learn(const Matrix<float>& step, const Matrix<float>& gradient_change);
  /// Brings the corrections up to date; call it before times().
  void prepare();

  Matrix<float> times(const Matrix<float>& vectors) const;
  /// Adds what the skews of sparse features add to the slopes over steps from `start`. Curvatures that fall
  /// are taken to stay, so that this is the gradient of a convex term.
  void add_skewed_slopes(const Matrix<double>& start, const Matrix<float>& steps,
                         Matrix<float>& slopes) const;
  /// For each outcome, about the largest eigenvalue.
  Vector<double> steepness() const { return curvatures_.cast<double>() * covariance_norm_; }

  /// For checkpoints.
  std::deque<Secant>& secants() { return secants_; }

 private:
  Matrix<float> uncorrected(const Matrix<float>& vectors) const;
  void correct(const Matrix<float>& vectors, Matrix<float>& products) const;

  Vector<float> curvatures_;
  TermCovariance covariance_;
  double covariance_norm_ = 1;
  std::deque<Secant> secants_;
  /// Outcome k's Hessian gains a a' - b b', from row k of each pair.
  std::vector<std::pair<Matrix<float>, Matrix<float>>> corrections_;
};

}  // namespace pansurv
