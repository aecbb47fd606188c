#pragma once

#include "models/linear_model.hpp"

namespace pansurv {

/// Cox regression for each outcome, with an optional ridge and strata.
class CoxModel : public LinearModel {
 public:
  void declare(Keys& keys) override;
  ModelTraits traits() const override {
    return {.refits = true,
            .hazard_ratios = true,
            .log_hazard_scores = true,
            .outcomes_per_job = 128,
            .bytes_per_term = ridge_ > 0 ? 4.0 : 8.0};
  }
  std::vector<std::string> strata() const override { return strata_; }
  Archive fit(const FitJob& job) const override;

 private:
  enum class Wanted { automatic, yes, no };
  bool forms_hessians(Index terms) const;

  double ridge_ = 0;
  std::vector<std::string> strata_;
  Wanted standard_errors_ = Wanted::automatic;
  bool schoenfeld_ = false;
};

}  // namespace pansurv
