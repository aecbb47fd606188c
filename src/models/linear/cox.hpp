#pragma once

#include "models/linear/linear_model.hpp"

namespace pansurv {

/// Cox regression for each outcome, with an optional ridge and strata.
class CoxModel : public LinearModel {
 public:
  CoxModel() = default;
  /// For a model that serves another one's predictions, and so takes each person at baseline.
  explicit CoxModel(double ridge) : ridge_(ridge) { set_time_varying({{"none"}, 0, ""}); }

  void declare(Keys& keys) override;
  ModelTraits traits() const override {
    return {.refits = true,
            .hazard_ratios = true,
            .unpenalised = ridge_ == 0,
            .chooses_terms = select_ != Select::none,
            .log_hazard_scores = true,
            .outcomes_per_job = 128,
            .bytes_per_term = ridge_ > 0 && select_ == Select::none ? 4.0 : 8.0,
            .holds_sparse_terms = ridge_ > 0 && select_ == Select::none && standard_errors_ != Wanted::yes,
            .whole_on_each_rank = select_ != Select::none};
  }
  std::vector<Index> choose_terms(const FitJob& job, Archive& reasons) const override;
  void check(const FitJob& job) const override;
  Archive fit(const FitJob& job) const override;

  /// The years at which follow-up is cut for further fits.
  const std::vector<double>& periods() const { return periods_; }

 private:
  enum class Wanted { automatic, yes, no };
  enum class Select { none, screen, forward };
  void refuse_conflicting_keys(const std::string& label) const;
  bool forms_hessians(Index terms) const;

  double ridge_ = 0;
  std::vector<double> periods_;
  Wanted standard_errors_ = Wanted::automatic;
  bool schoenfeld_ = false;
  Select select_ = Select::none;
  double screen_p_ = 0.05;
  double enter_p_ = 0.05;
  int most_selected_ = 100;
};

}  // namespace pansurv
