#include "models/blend/blend_scorer.hpp"

#include <cmath>

#include "models/score_form.hpp"

namespace pansurv {

void BlendScorer::score(const Matrix<double>& terms, Matrix<double>& scores) {
  blend(
      terms.rows(), [&](Scorer& member) { member.score(terms, of_member_); }, scores);
}

void BlendScorer::score_split(const SplitTerms& terms, Matrix<double>& scores) {
  blend(
      terms.people(), [&](Scorer& member) { member.score_split(terms, of_member_); }, scores);
}

void BlendScorer::blend(Index people, const std::function<void(Scorer&)>& ask, Matrix<double>& scores) {
  scores.setConstant(people, weights_.cols(), not_a_number);
  for (Index m = 0; m < weights_.rows(); ++m) {
    ask(*members_[m]);
    for (Index i = 0; i < scores.rows(); ++i) {
#pragma omp simd
      for (Index k = 0; k < scores.cols(); ++k) {
        const double so_far = scores(i, k), added = weights_(m, k) * of_member_(i, k);
        scores(i, k) = std::isnan(added) ? so_far : (std::isnan(so_far) ? added : so_far + added);
      }
    }
  }
}

ScoreForm BlendScorer::form() const {
  BlendForm form{{}, weights_.cast<float>()};
  for (const std::unique_ptr<Scorer>& member : members_) form.members.push_back(member.get());
  return {std::move(form)};
}

std::unique_ptr<Scorer> mean_scorer(std::vector<std::unique_ptr<Scorer>> scorers, Index outcomes) {
  const Index count = std::ssize(scorers);
  if (count == 1) return std::move(scorers.front());
  return std::make_unique<BlendScorer>(
      std::move(scorers), Matrix<double>::Constant(count, outcomes, 1 / static_cast<double>(count)));
}

}  // namespace pansurv
