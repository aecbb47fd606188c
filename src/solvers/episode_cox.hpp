#pragma once

#include "solvers/design.hpp"
#include "solvers/linear_loss.hpp"
#include "survival/episode_kernel.hpp"

namespace pansurv {

/// The Cox loss of linear scores whose terms change during follow-up. The people's rows of the design go
/// through dense products, as in LinearCox, and the design's changes through the kernel.
template <class T>
class EpisodeCox : public LinearLoss {
 public:
  /// Both must outlive this.
  EpisodeCox(Design<T>& design, const EpisodeRiskSets& risk_sets)
      : design_(&design), risk_sets_(&risk_sets) {}

  Evaluation evaluate(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                      Derivatives derivatives) override {
    return pass(outcomes, coefficients, derivatives, {});
  }
  double curvature(Index outcome) const override {
    return static_cast<double>(risk_sets_->events.outcome(outcome).events);
  }
  void lead_with(std::span<const Index> features) override { design_->lead_with(features); }
  bool leads_with_few() const override { return design_->leads_with_few(); }

  /// The same with every derivative, and each outcome's Hessian. For T = double.
  Evaluation evaluate(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                      std::vector<Matrix<double>>& hessians) requires std::is_same_v<T, double> {
    hessians.resize(outcomes.size());
    return pass(
        outcomes, coefficients, Derivatives::all, [&](const EpisodeKernel& kernel, Index lane, Index row) {
          hessians[row] =
              kernel.snapshot(lane, strip_)
                  .information(TermRows(design_->values().template cast<double>(), design_->changes()));
        });
  }
  /// One outcome at the given coefficients. Collective.
  CoxSnapshot snapshot(Index outcome, const Matrix<double>& coefficients) {
    pass({&outcome, 1}, coefficients, Derivatives::none, {});
    return kernels_.front().snapshot(0, strip_);
  }

 private:
  using Inspect = std::function<void(const EpisodeKernel& kernel, Index lane, Index row)>;
  Evaluation pass(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                  Derivatives derivatives, const Inspect& inspect);
  void prepare(std::span<const Index> outcomes);

  Design<T>* design_;
  const EpisodeRiskSets* risk_sets_;
  /// The panels of the last call's outcomes, which the next call usually asks for again.
  std::vector<Index> outcomes_;
  std::vector<std::vector<Index>> panels_;
  std::vector<EpisodeKernel> kernels_;  ///< for each strip of lanes of each panel
  Matrix<T> panel_;                     ///< the people's scores
  EpisodeKernel::Scores strip_;
};

}  // namespace pansurv
