#pragma once

#include "models/model.hpp"

namespace pansurv {

/// A weighted sum of other scorers. A member without a score for an outcome adds nothing to it, and an
/// outcome that has none from any member is NaN.
class BlendScorer : public Scorer {
 public:
  /// `weights` is [members, outcomes].
  BlendScorer(std::vector<std::unique_ptr<Scorer>> members, Matrix<double> weights)
      : members_(std::move(members)), weights_(std::move(weights)) {}

  void score(const Matrix<double>& terms, Matrix<double>& scores) override;
  void score_split(const SplitTerms& terms, Matrix<double>& scores) override;
  ScoreForm form() const override;

 private:
  /// `ask` leaves a member's scores in of_member_.
  void blend(Index people, const std::function<void(Scorer&)>& ask, Matrix<double>& scores);

  std::vector<std::unique_ptr<Scorer>> members_;
  Matrix<double> weights_;
  Matrix<double> of_member_;
};

/// The mean of scorers that each give so many `outcomes`.
std::unique_ptr<Scorer> mean_scorer(std::vector<std::unique_ptr<Scorer>> scorers, Index outcomes);

}  // namespace pansurv
