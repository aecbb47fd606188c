#pragma once

#include "models/linear/linear_model.hpp"
#include "models/penalised/path_options.hpp"

namespace pansurv {

/// Cox regression for all outcomes together, under an L2,1 penalty that selects features for all at once.
class MtlCoxModel : public LinearModel {
 public:
  enum class TaskWeights { events, participants, none };

  void declare(Keys& keys) override;
  ModelTraits traits() const override {
    return {.refits = true,
            .hazard_ratios = true,
            .log_hazard_scores = true,
            .holds_sparse_terms = true,
            .solved_by_petsc = true};
  }
  void check(const FitJob& job) const override;
  Archive fit(const FitJob& job) const override;

 private:
  PathOptions options_;
  TaskWeights task_weights_ = TaskWeights::events;
};

}  // namespace pansurv
