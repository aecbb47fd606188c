#pragma once

#include <functional>
#include <map>

#include "solvers/design.hpp"
#include "solvers/linear_loss.hpp"
#include "survival/cox_kernel.hpp"

namespace pansurv {

/// The Cox loss of linear scores, a panel of outcomes at a time, so that no people x outcomes array exists.
template <class T>
class LinearCox : public LinearLoss {
 public:
  /// Collective.
  LinearCox(Design<T>& design, const RiskSets& risk_sets);

  Evaluation evaluate(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                      Derivatives derivatives) override {
    return pass(outcomes, coefficients, derivatives, {});
  }
  double curvature(Index outcome) const override {
    return static_cast<double>(risk_sets_->outcome(outcome).events);
  }
  void lead_with(std::span<const Index> features) override { design_->lead_with(features); }
  bool leads_with_few() const override { return design_->leads_with_few(); }
  std::vector<Curvature> curvatures(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                                    std::span<const std::vector<Index>> features) override;
  Matrix<float> follow_cases(Index outcome) override;

  /// The same with every derivative, and each outcome's Hessian. For T = double.
  Evaluation evaluate(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                      std::vector<Matrix<double>>& hessians) requires std::is_same_v<T, double> {
    hessians.resize(outcomes.size());
    return pass(outcomes, coefficients, Derivatives::all,
                [&](const CoxKernel<T>& kernel, Index lane, Index row) {
                  hessians[row] = kernel.snapshot(lane, scores_.data())
                                      .information(TermRows(design_->values().template cast<double>()));
                });
  }
  /// One outcome at the given coefficients. Collective.
  CoxSnapshot snapshot(Index outcome, const Matrix<double>& coefficients) {
    pass({&outcome, 1}, coefficients, Derivatives::none, {});
    return kernels_.front().snapshot(0, scores_.data());
  }

 private:
  using Inspect = std::function<void(const CoxKernel<T>& kernel, Index lane, Index row)>;
  void prepare(std::span<const Index> outcomes);
  Evaluation pass(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                  Derivatives derivatives, const Inspect& inspect);

  Design<T>* design_;
  const RiskSets* risk_sets_;
  Index widest_panel_;
  /// The panels of the last call's outcomes, which the next call usually asks for again.
  std::vector<Index> outcomes_;
  std::vector<std::vector<Index>> panels_;
  std::vector<CoxKernel<T>> kernels_;
  Vector<T> storage_;
  /// The part of that which starts on a cache line, so that a person's strip of scores is one line and not
  /// two.
  std::span<T> scores_;
  /// For each followed outcome, how many of its cases the earlier ranks have.
  std::map<Index, Index> cases_before_;
};

}  // namespace pansurv
