#pragma once

#include <deque>
#include <optional>

#include "solvers/linear_loss.hpp"
#include "solvers/term_covariance.hpp"

namespace pansurv {

/// One outcome's elastic net, among the features that have a coefficient or are near to getting one.
struct LassoProblem {
  std::vector<Index> features;  ///< ascending
  std::vector<double> start;
  std::vector<double> slopes;  ///< of the loss, at the start
  /// A coefficient b adds threshold |b| + ridge b^2 / 2.
  std::vector<double> thresholds;
  std::vector<double> ridges;

  double penalty(std::span<const double> coefficients) const;
};

/// A local model of one outcome's loss, whose minimum under the penalty costs no pass over the data.
///
/// Its Hessian is a multiple of the features' covariance, or a true one from some earlier point, corrected by
/// BFGS updates from the last few steps. A skewed feature's own curvature grows exponentially with its
/// coefficient, as that of a rare diagnosis does. Only the gradient decides where the optimum is, so all this
/// needs to be no more than close.
class LassoModel {
 public:
  /// The loss's Hessian is about `curvature` times the covariance, which must outlive this.
  LassoModel(const TermCovariance& covariance, double curvature)
      : covariance_(&covariance), curvature_(static_cast<float>(curvature)) {}

  /// Fills `end` with the model's minimum, to within about `accuracy` in each slope. `is_first` says that the
  /// penalty has just fallen.
  void minimise(const LassoProblem& problem, double accuracy, bool is_first, std::span<double> end);
  /// Takes the loss's slopes at that end, and whether the step was a gain.
  void learn(const LassoProblem& problem, std::span<const double> end, std::span<const double> slopes,
             bool accepted);
  /// Goes on from the true Hessian among some ascending features, which have these coefficients.
  void adopt(std::vector<Index> features, std::vector<double> coefficients, LinearLoss::Curvature curvature);

 private:
  /// Values for some features, and zero for all others.
  struct Part {
    std::vector<Index> features;
    Vector<float> values;

    Vector<float> among(const std::vector<Index>& others) const;
  };
  /// A step, and how far the slopes' change over it differed from what the uncorrected Hessian predicts.
  struct Secant {
    Part step;
    Part residual;
  };
  static constexpr Index remembered = 8;
  using Corrections = Eigen::Matrix<float, 1, 2 * remembered>;

  void prepare(const LassoProblem& problem);
  Vector<float> uncorrected(const Vector<float>& step) const;
  Vector<float> correction(const Vector<float>& step) const;
  /// The columns of corrections_ alternate between vectors whose squares are added and taken away.
  static Corrections signs();

  const TermCovariance* covariance_;
  float curvature_;
  /// The adopted Hessian as a covariance of its own features, and their coefficients then.
  std::optional<TermCovariance> adopted_;
  Part adopted_at_;
  std::deque<Secant> secants_;
  /// By how much the model missed the slopes over the last first step.
  Part drift_;
  bool is_first_ = false;
  double damping_ = 1;

  // For the features of the last problem:
  TermCovariance hessian_;
  Vector<float> diagonal_;
  Eigen::Matrix<float, Eigen::Dynamic, 2 * remembered, Eigen::RowMajor> corrections_;
};

}  // namespace pansurv
