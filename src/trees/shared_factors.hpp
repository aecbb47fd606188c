#pragma once

#include "trees/score_booster.hpp"

namespace pansurv {

/// A few sums of trees, of which every outcome takes its own mixture.
struct SharedFactors {
  /// One outcome's mixture, for the people of a sample.
  Vector<float> scores_of(Index outcome, int sample) const;

  std::vector<TreeEnsemble> trees;
  Matrix<float> loadings;          ///< [factors, outcomes]
  BySample<Matrix<float>> scores;  ///< [factors, this rank's people]
};

class JointCoxLoss;

/// Boosts each factor on the Cox loss of all outcomes. All but the accessors are collective.
class FactorBooster {
 public:
  /// Goes on from a `saved` state, unless that is empty. The context and the risk sets must outlive this.
  FactorBooster(BoostingContext& context, const BySample<RiskSets>& risk_sets, const Archive& saved);
  ~FactorBooster();

  /// Finds the exact derivatives, and adds the few rounds for which they serve.
  void add_rounds();
  bool finished() const { return std::ranges::all_of(boosters_, &ScoreBooster::finished); }
  int rounds() const;
  Archive state() const;
  /// Each factor at its own best round. One that never helped the validation people is left out. It ends the
  /// boosting, and frees its memory.
  SharedFactors best();

 private:
  /// Makes a factor's scores those of its first trees.
  void rewind(Index factor, int rounds);

  BoostingContext* context_;
  /// A factor has the events of many outcomes, and so can take longer steps than one of them.
  double learning_rate_;
  Matrix<float> loadings_;
  BySample<std::unique_ptr<JointCoxLoss>> losses_;
  std::vector<ScoreBooster> boosters_;
};

}  // namespace pansurv
