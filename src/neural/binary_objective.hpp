#pragma once

#include "neural/objective.hpp"
#include "parallel/communicator.hpp"
#include "survival/labels.hpp"

namespace pansurv {

/// Cross-entropy of logits. A masked cell adds nothing.
class BinaryObjective : public Objective {
 public:
  BinaryObjective(Communicator comm, const FollowUp& training, const FollowUp& validation, LabelRule rule);

  /// The log odds in the training people. Collective.
  std::vector<float> initial_scores() const override;
  void differentiate(Index person, Range outcomes, float* scores) override;
  /// Per labelled cell.
  double validation_loss(const PanelScorer& score) override;

 private:
  /// For a range of one person's outcomes, writes 1 to `known` unless masked, and 1 to `events` for an event.
  void fill_labels(const FollowUp& follow_up, Index person, Range outcomes, float* known,
                   float* events) const;

  Communicator comm_;
  const FollowUp* training_;
  const FollowUp* validation_;
  LabelRule rule_;
  std::vector<ClassRun> runs_;
};

}  // namespace pansurv
