#pragma once

#include "models/linear_model.hpp"

namespace pansurv {

/// Cox regression for all outcomes together, under an L2,1 penalty that selects features for all at once.
class MtlCoxModel : public LinearModel {
 public:
  enum class TaskWeights { events, participants, none };
  struct Options {
    int lambdas = 50;
    std::optional<double> lambda_ratio;
    TaskWeights task_weights = TaskWeights::events;
    double tolerance = 5e-4;
    int patience = 0;
  };

  void declare(Keys& keys) override;
  ModelTraits traits() const override {
    return {.refits = true, .hazard_ratios = true, .log_hazard_scores = true};
  }
  Archive fit(const FitJob& job) const override;

 private:
  Options options_;
};

}  // namespace pansurv
