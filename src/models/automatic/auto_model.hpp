#pragma once

#include "models/model.hpp"

namespace pansurv {

/// A cross-fitted stack: a weighted sum of the log hazard ratios of a few unlike models, for someone who does
/// not want to choose one.
class AutoModel : public Model {
 public:
  void declare(Keys& keys) override;
  ModelTraits traits() const override {
    return {.random = true, .log_hazard_scores = true, .calibrates_itself = true, .holds_sparse_terms = true};
  }
  void check(const FitJob& job) const override;
  Archive fit(const FitJob& job) const override;
  std::unique_ptr<Scorer> scorer(const Archive& state) const override;

 private:
  std::vector<std::string> members_for(const FitJob& job) const;

  std::vector<std::string> members_{"auto"};
};

}  // namespace pansurv
