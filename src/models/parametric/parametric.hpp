#pragma once

#include "models/linear/linear_model.hpp"
#include "models/penalised/path_options.hpp"
#include "survival/likelihood.hpp"

namespace pansurv {

/// A regression with an intercept and a Likelihood, for each outcome.
class ParametricModel : public LinearModel {
 protected:
  /// Without a penalty.
  Archive fit_plain(const FitJob& job, Distribution distribution, LabelRule rule) const;
  Likelihood likelihood_of(const FitJob& job, const Sample& sample, Distribution distribution, LabelRule rule,
                           const std::vector<int>& frequencies) const;
};

/// An accelerated failure time model: log time is linear in the terms, plus noise of a fitted scale.
template <Distribution Noise>
class FailureTimeModel : public ParametricModel {
 public:
  void declare(Keys& keys) override {
    declare_terms(keys);
    declare_errors(keys);
  }
  ModelTraits traits() const override {
    return {.refits = true,
            .hazard_ratios = true,
            .unpenalised = true,
            .log_hazard_scores = Noise == Distribution::weibull,
            .outcomes_per_job = 16,
            .bytes_per_term = 8,
            .time_since_baseline = true};
  }
  Archive fit(const FitJob& job) const override { return fit_plain(job, Noise, LabelRule(std::nullopt)); }
};

/// Logistic regression of each outcome's label, plain or under an elastic-net penalty.
class LogisticModel : public ParametricModel {
 public:
  void declare(Keys& keys) override;
  ModelTraits traits() const override {
    return {.refits = true,
            .hazard_ratios = true,
            .unpenalised = penalty_ == Penalised::none,
            .outcomes_per_job = 32,
            .bytes_per_term = penalty_ == Penalised::none ? 8.0 : 4.0,
            .holds_sparse_terms = penalty_ != Penalised::none,
            .solved_by_petsc = penalty_ != Penalised::none,
            .tunes_each_outcome = penalty_ != Penalised::none};
  }
  void check(const FitJob& job) const override {
    LinearModel::check(job);
    if (penalty_ == Penalised::lasso) lasso_.path.factors(job);
  }
  Archive fit(const FitJob& job) const override;

 private:
  enum class Penalised { none, lasso };
  Archive fit_lasso(const FitJob& job, LabelRule rule) const;

  LabelOptions labels_;
  Penalised penalty_ = Penalised::none;
  LassoOptions lasso_;
};

}  // namespace pansurv
