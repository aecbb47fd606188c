#pragma once

#include "models/networks/network_model.hpp"

namespace pansurv {

/// A network whose outputs are log hazard ratios, trained on the Cox loss of the whole cohort. It may be
/// blended with a linear path for each outcome.
class DeepSurvModel : public NetworkModel {
 public:
  enum class LinearPath { automatic, yes, no };

  explicit DeepSurvModel(LinearPath linear_path = LinearPath::automatic) : linear_path_(linear_path) {}

  void declare(Keys& keys) override;
  ModelTraits traits() const override;
  void check(const FitJob& job) const override;
  Archive fit(const FitJob& job) const override;
  std::unique_ptr<Scorer> scorer(const Archive& state) const override;

 protected:
  std::unique_ptr<Objective> objective(const FitJob& job, const FollowUp& training,
                                       const FollowUp& validation, Archive& fit) const override;

 private:
  bool wants_linear_path() const {
    return linear_path_ == LinearPath::yes || (linear_path_ == LinearPath::automatic && has_usual_shape());
  }
  bool has_linear_path(const FitJob& job) const;
  Archive fit_blend(const FitJob& job) const;
  /// The network's and the linear path's.
  std::vector<std::unique_ptr<Scorer>> both_scorers(const Archive& state) const;

  LinearPath linear_path_;
};

}  // namespace pansurv
