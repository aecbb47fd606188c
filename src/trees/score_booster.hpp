#pragma once

#include "trees/score_loss.hpp"

namespace pansurv {

struct BoostingSettings {
  GrowthSettings growth;
  std::uint64_t seed = 0;
  int rounds = 1000;
  int patience = 30;  ///< 0 keeps all rounds
  double patience_per_round =
      0;  ///< if this times the best round is more than `patience`, it waits that long
  double learning_rate = 0.1;
  double max_step = 2;
  double feature_share = 1;
  bool screens = true;  ///< false makes every tree try all the features
};

/// What all the boosters of a fit share: the people, and working space.
struct BoostingContext {
  /// `binned` must outlive this. Collective.
  BoostingContext(const Communicator& ranks, const BySample<BinnedPeople>& binned,
                  const BoostingSettings& given)
      : comm(ranks), people(&binned), settings(given), grower(ranks, binned[0], given.growth) {
    for (const int s : {0, 1}) leaves[s].resize(binned[s].people());
  }
  const Binning& binning() const { return (*people)[0].binning(); }

  Communicator comm;
  const BySample<BinnedPeople>* people;
  BoostingSettings settings;
  TreeGrower grower;
  BySample<std::vector<Leaf>> leaves;
};

/// Boosts one score. It follows the validation loss, and knows the best round.
///
/// Among many features, few are worth a split at any time. So only some trees try them all, and the trees
/// between those try the features that did best there.
class ScoreBooster {
 public:
  /// `number` keys the random numbers. The context and the losses must outlive this.
  ScoreBooster(BoostingContext& context, BySample<ScoreLoss*> losses, std::uint64_t number,
               double learning_rate)
      : context_(&context),
        losses_(losses),
        number_(number),
        learning_rate_(learning_rate),
        history_{losses[1]->value()} {}

  /// Collective.
  void add_tree();
  bool finished() const;
  const std::vector<GrownTree>& trees() const { return trees_; }
  int rounds() const { return static_cast<int>(trees_.size()); }
  /// 0 if no tree has helped the validation people.
  int best_round() const { return best_round_; }
  /// The mean of the rounds, weighted by the validation people's likelihood and a mild preference for early
  /// ones. With many events it is about the best round, and with few it is far steadier.
  int likely_round() const;
  double validation_loss(int round) const { return history_[round]; }
  Archive state() const;
  /// Takes the trees and the history of a state(), but leaves the losses as they are.
  void restore(const Archive& state);

 private:
  GrownTree grow(ScoreDerivatives derivatives, Random& random);
  void keep_promising_features();

  BoostingContext* context_;
  BySample<ScoreLoss*> losses_;
  std::uint64_t number_;
  double learning_rate_;
  int best_round_ = 0;
  std::vector<double> history_;  ///< the validation loss, by round
  std::vector<GrownTree> trees_;
  FeatureSet promising_;
};

}  // namespace pansurv
