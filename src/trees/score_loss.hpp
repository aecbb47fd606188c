#pragma once

#include "survival/likelihood.hpp"
#include "survival/risk_sets.hpp"
#include "trees/tree_grower.hpp"

namespace pansurv {

/// A loss of some people as a function of one score for each, which trees add to. A higher score is a higher
/// risk. The people are spread over the ranks.
class ScoreLoss {
 public:
  virtual ~ScoreLoss() = default;

  /// At the present scores.
  virtual ScoreDerivatives derivatives() const = 0;
  /// Adds its leaf's value to each person's score. Collective.
  virtual void add(std::span<const Leaf> leaves, const std::vector<float>& values) = 0;
  /// True of a Cox loss whose baseline hazard lags behind the scores. Only the differences between leaves
  /// then count, and the loss is followed from tree to tree by its derivatives, since value() lags too.
  virtual bool is_relative() const { return true; }
  virtual double value() const { return 0; }
};

/// The loss of one outcome.
class OutcomeLoss : public ScoreLoss {
 public:
  /// Whether there is anything to learn, or to judge by.
  virtual bool informative() const = 0;
  /// The score from which everyone starts.
  virtual double start() const { return 0; }
};

// All are collective. Each `follow_up` has one outcome.

/// The exact partial likelihood from these `scores` on. A person's curvature is their expected number of
/// events. The baseline hazard is held fixed for `trees_per_baseline` trees at a time.
std::unique_ptr<OutcomeLoss> cox_loss(const RiskSets& risk_sets, Index outcome, const Vector<float>& scores,
                                      int trees_per_baseline);
/// With `balanced`, the cases together weigh as much as the controls. Without a `start` it takes the best
/// one.
std::unique_ptr<OutcomeLoss> logistic_loss(const Communicator& comm, const FollowUp& follow_up,
                                           LabelRule rule, bool balanced, std::optional<double> start);
/// The score is minus the location of log days.
std::unique_ptr<OutcomeLoss> failure_time_loss(const Communicator& comm, const FollowUp& follow_up,
                                               Distribution distribution, double scale,
                                               std::optional<double> start);

}  // namespace pansurv
