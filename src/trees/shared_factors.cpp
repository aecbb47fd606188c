#include "trees/shared_factors.hpp"

#include "core/memory.hpp"
#include "core/product.hpp"
#include "core/timing.hpp"
#include "survival/cox_kernel.hpp"
#include "trees/factor_loadings.hpp"

namespace pansurv {

/// The Cox loss of all outcomes for one sample, as a function of the factors' scores.
///
/// Its exact derivatives cost a pass over all people and outcomes. Between such passes, each factor's slopes
/// follow its own trees along a parabola.
class JointCoxLoss {
 public:
  /// Starts from scores of zero.
  JointCoxLoss(const RiskSets& risk_sets, const Matrix<float>& loadings)
      : risk_sets_(&risk_sets), loadings_(&loadings) {
    const Index factors = loadings.rows(), padded = round_up(risk_sets.people(), block_rows);
    risk_sets.comm().agree([&] {
      scores_.setZero(factors, padded);
      observed_.setZero(factors, padded);
      derivatives_.setZero(2 * factors, padded);
    });
    for (Index q = 0; q < factors; ++q) of_factors_.emplace_back(*this, q);
    for (Index k = 0; k < loadings.cols(); ++k) cases_.push_back(risk_sets.cases_of(k));
    for (Index q = 0; q < factors; ++q) {
      for (Index k = 0; k < loadings.cols(); ++k) {
        for (const int person : cases_[k]) observed_(q, person) += loadings(q, k);
      }
    }
  }
  JointCoxLoss(const JointCoxLoss&) = delete;

  ScoreLoss* of_factor(Index q) { return &of_factors_[q]; }
  Matrix<float>& scores() { return scores_; }

  /// Finds the exact derivatives. Collective.
  void renew() {
    const Timed timed(Activity::loss);
    const Index factors = scores_.rows();
    derivatives_ << -observed_, Matrix<float>::Zero(factors, scores_.cols());
    Matrix<float> sums(2 * factors, block_rows);
    for (const std::vector<Index>& outcomes : risk_sets_->panels(places_in({0, loadings_->cols()}), 64)) {
      CoxKernel<float> kernel(*risk_sets_, outcomes);
      const Index width = kernel.width();
      Matrix<float> weights = Matrix<float>::Zero(2 * factors, width);
      for (Index lane = 0; lane < std::ssize(outcomes); ++lane)
        weights.col(lane) << loadings_->col(outcomes[lane]), loadings_->col(outcomes[lane]).cwiseAbs2();
      if (panel_.size() < scores_.cols() * width) allocate_large(panel_, scores_.cols() * width);
      auto panel = Matrix<float>::Map(panel_.data(), scores_.cols(), width);
      for (Index first = 0; first < panel.rows(); first += block_rows)
        multiply(factor(scores_.middleCols(first, block_rows)).transposed(), factor(weights.topRows(factors)),
                 &panel(first, 0));
      kernel.loss(panel.data());
      kernel.gradient(panel.data());
      for (Index lane = 0; lane < std::ssize(outcomes); ++lane) {
        for (const int person : cases_[outcomes[lane]])
          panel(person, lane) = std::max(0.0F, panel(person, lane) + 1);
      }
      for (Index first = 0; first < panel.rows(); first += block_rows) {
        multiply(factor(weights), factor(panel.middleRows(first, block_rows)).transposed(), sums.data());
        derivatives_.middleCols(first, block_rows) += sums;
      }
    }
  }

 private:
  class OfFactor : public ScoreLoss {
   public:
    OfFactor(JointCoxLoss& all, Index q)
        : scores_(all.scores_.row(q).data()),
          slopes_(all.derivatives_.row(q).data()),
          curvatures_(all.derivatives_.row(all.scores_.rows() + q).data()) {}

    ScoreDerivatives derivatives() const override { return {slopes_, curvatures_}; }
    void add(std::span<const Leaf> leaves, const std::vector<float>& values) override {
      for (std::size_t i = 0; i < leaves.size(); ++i) {
        const float step = values[leaves[i]];
        scores_[i] += step;
        slopes_[i] += step * curvatures_[i];
      }
    }

   private:
    float *scores_, *slopes_;
    const float* curvatures_;
  };

  /// Every product has this many people, so that a person's result does not depend on their place.
  static constexpr Index block_rows = 512;

  const RiskSets* risk_sets_;
  const Matrix<float>* loadings_;
  std::vector<std::vector<int>> cases_;
  std::vector<OfFactor> of_factors_;
  Matrix<float> scores_;       ///< [factors, people], padded like the others
  Matrix<float> observed_;     ///< the sums of the loadings of each person's events
  Matrix<float> derivatives_;  ///< the slopes, and under them the curvatures
  Vector<float> panel_;
};

Vector<float> SharedFactors::scores_of(Index outcome, int sample) const {
  const Matrix<float>& all = scores[sample];
  Vector<float> mixture = Vector<float>::Zero(all.cols());
  for_blocks(all.cols(), 2048, [&](Range block) {
    for (Index q = 0; q < all.rows(); ++q) {
      const float loading = loadings(q, outcome);
      if (loading == 0) continue;
#pragma omp simd
      for (Index i = block.begin; i < block.end; ++i) mixture[i] += loading * all(q, i);
    }
  });
  return mixture;
}

FactorBooster::FactorBooster(BoostingContext& context, const BySample<RiskSets>& risk_sets,
                             const Archive& saved)
    : context_(&context),
      learning_rate_(
          std::max(context.settings.learning_rate, std::min(0.5, 2 * context.settings.learning_rate))),
      loadings_(0, risk_sets[0].outcomes()) {
  const Index outcomes = loadings_.cols();
  const Index most = std::min({outcomes / 2, static_cast<Index>(2 * std::sqrt(outcomes)), Index{32}});
  const bool resumes = saved.has("loadings");
  if (resumes) {
    loadings_ = saved.matrix<Matrix<float>>("loadings");
  } else if (most > 0) {
    loadings_ = factor_loadings(context, risk_sets[0], most);
  }
  for (const int s : {0, 1}) losses_[s] = std::make_unique<JointCoxLoss>(risk_sets[s], loadings_);
  for (Index q = 0; q < loadings_.rows(); ++q) {
    ScoreBooster& booster = boosters_.emplace_back(
        context, BySample<ScoreLoss*>{losses_[0]->of_factor(q), losses_[1]->of_factor(q)}, outcomes + q,
        learning_rate_);
    if (!resumes) continue;
    booster.restore(saved.under(fmt::format("factor_{}", q)));
    rewind(q, booster.finished() ? booster.best_round() : booster.rounds());
  }
}

FactorBooster::~FactorBooster() = default;

int FactorBooster::rounds() const {
  int most = 0;
  for (const ScoreBooster& booster : boosters_) most = std::max(most, booster.rounds());
  return most;
}

void FactorBooster::rewind(Index factor, int rounds) {
  for (const int s : {0, 1}) {
    losses_[s]->scores().row(factor).setZero();
    for (const GrownTree& tree : std::span(boosters_[factor].trees()).first(rounds)) {
      tree.find_leaves((*context_->people)[s], context_->leaves[s]);
      losses_[s]->of_factor(factor)->add(context_->leaves[s], tree.values);
    }
  }
}

void FactorBooster::add_rounds() {
  for (const std::unique_ptr<JointCoxLoss>& loss : losses_) loss->renew();
  // The first trees move the scores furthest.
  const int count = 1 + static_cast<int>(std::min(rounds() / 4.0, 4 / learning_rate_));
  for (Index q = 0; q < std::ssize(boosters_); ++q) {
    ScoreBooster& booster = boosters_[q];
    for (int n = 0; n < count && !booster.finished(); ++n) {
      booster.add_tree();
      if (booster.finished()) rewind(q, booster.best_round());
    }
  }
}

Archive FactorBooster::state() const {
  Archive state;
  if (boosters_.empty()) return state;
  state.put_matrix("loadings", loadings_);
  for (std::size_t q = 0; q < boosters_.size(); ++q)
    state.insert(fmt::format("factor_{}", q), boosters_[q].state());
  return state;
}

SharedFactors FactorBooster::best() {
  std::vector<Index> useful = places_in({0, loadings_.rows()});
  std::erase_if(useful, [&](Index q) { return boosters_[q].best_round() == 0; });
  SharedFactors found{{}, loadings_(useful, Eigen::seqN(0, loadings_.cols())), {}};
  for (const Index q : useful) {
    const auto trees = std::span(boosters_[q].trees()).first(boosters_[q].best_round());
    found.trees.push_back(ensemble_of(trees, context_->binning()));
  }
  for (const int s : {0, 1}) {
    found.scores[s] = losses_[s]->scores()(useful, Eigen::seqN(0, (*context_->people)[s].people()));
    losses_[s].reset();
  }
  return found;
}

}  // namespace pansurv
