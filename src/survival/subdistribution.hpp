#pragma once

#include "survival/cox_snapshot.hpp"
#include "survival/kaplan_meier.hpp"

namespace pansurv {

/// Fine and Gray's risk sets on time since baseline. Whoever dies without the outcome stays at risk for it,
/// weighted by the chance that they would still have been followed. Ties are Breslow's. All is collective.
class Subdistribution {
 public:
  /// `follow_up` must outlive this. The weights are as for RiskSets.
  Subdistribution(const Communicator& comm, const FollowUp& follow_up, const std::vector<int>& frequencies,
                  const std::vector<double>& sampling_weights);

  const RiskSets& risk_sets() const { return risk_sets_; }
  /// The snapshot's score residuals, plus each person's influence through the estimate of censoring.
  Matrix<double> influence(Index outcome, const CoxSnapshot& snapshot, const Matrix<double>& design) const;

 private:
  KaplanMeier censoring_of(std::span<const Subject> subjects) const;

  const FollowUp* follow_up_;
  Timeline timeline_;
  RiskSets risk_sets_;
};

}  // namespace pansurv
