#pragma once

#include "solvers/design.hpp"
#include "solvers/linear_loss.hpp"
#include "survival/likelihood.hpp"

namespace pansurv {

/// A Likelihood of linear scores.
///
/// The design starts with a column of ones for the intercept and, for a distribution of time, one of zeros
/// whose coefficient sets gamma. Both are measured from each outcome's start, so that the solvers may begin
/// at zero and treat them like standardised features.
template <class T>
class LinearLikelihood : public LinearLoss {
 public:
  /// Collective.
  LinearLikelihood(Communicator comm, Design<T>& design, Likelihood likelihood);

  Evaluation evaluate(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                      Derivatives derivatives) override {
    return pass(outcomes, coefficients, derivatives, {});
  }
  /// Zero for an outcome that cannot be fitted: one without cases, or a logistic one without controls.
  double curvature(Index outcome) const override { return origins_[outcome].curvature; }
  void lead_with(std::span<const Index> features) override { design_->lead_with(features); }
  bool leads_with_few() const override { return design_->leads_with_few(); }
  std::vector<Curvature> curvatures(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                                    std::span<const std::vector<Index>> features) override;

  /// The same with every derivative, and each outcome's Hessian.
  Evaluation evaluate(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                      std::vector<Matrix<double>>& hessians) requires std::is_same_v<T, double>;
  /// Each person's share of the gradient. Collective.
  Matrix<double> score_residuals(Index outcome,
                                 const Matrix<double>& coefficients) requires std::is_same_v<T, double>;

  /// Goes on with another design of the same people.
  void use(Design<T>& design) { design_ = &design; }
  const Likelihood& likelihood() const { return likelihood_; }

  /// Where the coefficients are zero.
  struct Origin {
    Likelihood::Start start;
    double curvature = 0;
    double gamma_unit = 0;  ///< gamma's change per unit of its coefficient
  };
  const Origin& origin(Index outcome) const { return origins_[outcome]; }
  /// Gives coefficients the meaning that they have for another sample.
  void start_like(const LinearLikelihood& other) {
    for (std::size_t k = 0; k < origins_.size(); ++k) {
      origins_[k] = {other.origins_[k].start, origins_[k].curvature, other.origins_[k].gamma_unit};
    }
  }

 private:
  using Inspect = std::function<void(Index row, Index first_person, const Likelihood::Terms& terms)>;
  Origin find_origin(Index outcome) const;
  Evaluation pass(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                  Derivatives derivatives, const Inspect& inspect);

  Communicator comm_;
  Design<T>* design_;
  Likelihood likelihood_;
  std::vector<Origin> origins_;
};

}  // namespace pansurv
