#pragma once

#include "models/linear/linear_model.hpp"
#include "models/penalised/path_options.hpp"

namespace pansurv {

/// Cox regression for each outcome under an elastic-net penalty.
class LassoCoxModel : public LinearModel {
 public:
  void declare(Keys& keys) override {
    options_.declare(keys);
    keys.add("screen", screen_,
             "Fit each outcome on this many terms: those whose gradient at zero is steepest. It "
             "spares memory and time when there are many thousands.")
        .at_least(1)
        .unset_as("all");
    declare_terms(keys);
    declare_time_varying(keys);
  }
  ModelTraits traits() const override {
    return {.refits = true,
            .hazard_ratios = true,
            .chooses_terms = screen_.has_value(),
            .log_hazard_scores = true,
            .outcomes_per_job = 64,
            .holds_sparse_terms = true,
            .solved_by_petsc = true,
            .tunes_each_outcome = true};
  }
  /// Sets `screen` and `patience`, which spare time when there are thousands of terms.
  void screen(int terms, int patience) {
    screen_ = terms;
    options_.path.patience = patience;
  }
  std::vector<Index> choose_terms(const FitJob& job, Archive& reasons) const override;
  void check(const FitJob& job) const override;
  Archive fit(const FitJob& job) const override;

 private:
  LassoOptions options_;
  std::optional<int> screen_;
};

}  // namespace pansurv
