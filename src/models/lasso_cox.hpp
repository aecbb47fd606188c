#pragma once

#include "models/linear_model.hpp"
#include "models/path_options.hpp"

namespace pansurv {

/// Cox regression for each outcome under an elastic-net penalty.
class LassoCoxModel : public LinearModel {
 public:
  void declare(Keys& keys) override {
    options_.declare(keys);
    declare_terms(keys);
  }
  ModelTraits traits() const override {
    return {.refits = true, .hazard_ratios = true, .log_hazard_scores = true, .outcomes_per_job = 64};
  }
  Archive fit(const FitJob& job) const override;

 private:
  LassoOptions options_;
};

}  // namespace pansurv
