#pragma once

#include <span>
#include <vector>

#include "core/arrays.hpp"

namespace pansurv {

/// A smooth, convex loss for each of several outcomes, as a function of that outcome's coefficients. Each
/// evaluation is a pass over the participants, which is the cost that the solvers economise.
class LinearLoss {
 public:
  enum class Derivatives { none, leading, all };

  static constexpr Index most_cases = 128;

  struct Evaluation {
    std::vector<double> loss;
    Matrix<double> gradient;  ///< a row for each outcome; it may be zero where it was not asked for
    /// With a gradient: for the cases that follow_cases gave, their expected events, which are below 1.
    Matrix<float> case_shares;
  };

  /// One outcome's Hessian among some features, or a close upper bound of it.
  struct Curvature {
    Matrix<float> hessian;
    /// For each feature, the slope of the log of its curvature by its own coefficient.
    std::vector<float> skews;
  };

  virtual ~LinearLoss() = default;

  /// `coefficients` has a row for each of `outcomes`. Collective, and the result is the same on every rank.
  virtual Evaluation evaluate(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                              Derivatives derivatives) = 0;
  /// The Hessian is about this times the features' covariance.
  virtual double curvature(Index outcome) const = 0;
  /// Announces features that may have coefficients from now on. Until the first call, all may.
  virtual void lead_with(std::span<const Index> features) = 0;
  /// Whether a gradient of the leading features costs so little that a second pass for the others pays.
  virtual bool leads_with_few() const = 0;
  /// For each of `outcomes`, among its own `features`; or none, if the loss cannot tell. Each costs a few
  /// evaluations. Collective.
  virtual std::vector<Curvature> curvatures(std::span<const Index> /*outcomes*/,
                                            const Matrix<double>& /*coefficients*/,
                                            std::span<const std::vector<Index>> /*features*/) {
    return {};
  }
  /// The features of an outcome's cases on all ranks, if the loss can report their shares from now on.
  /// Collective.
  virtual Matrix<float> follow_cases(Index /*outcome*/) { return {}; }
};

}  // namespace pansurv
