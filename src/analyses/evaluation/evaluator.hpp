#pragma once

#include "analyses/evaluation/measures.hpp"
#include "analyses/evaluation/stored_predictions.hpp"
#include "analyses/evaluation/tables.hpp"
#include "analyses/evaluation/test_set.hpp"
#include "core/arrays.hpp"

namespace pansurv {

/// Does the evaluation's jobs on one rank, and keeps what they share.
class Evaluator {
 public:
  /// Not collective.
  Evaluator(const Workspace& workspace, const TestSet& test);

  /// The findings for a range of the model's outcomes, with each subset's under its number. `reference` may
  /// be null. Collective over `group`; the root has them all.
  Archive evaluate(const Communicator& group, const StoredPredictions& model,
                   const StoredPredictions* reference, Range part);

 private:
  /// `own` less `reference`. `measures` are those of `own` on the same pairs, or null. Reclassification is
  /// recorded here.
  Measures compare(const Communicator& group, const Followed& people, Index outcome, const Measures* measures,
                   OutcomePredictions own, OutcomePredictions reference, double terms, Findings& findings);
  void add_curves(const Followed& people, Index outcome, const OutcomePredictions& predictions,
                  Findings& findings) const;

  const Workspace* workspace_;
  const EvaluateOptions* options_;
  const TestSet* test_;
  Bootstrap bootstrap_;
  std::vector<double> risk_categories_;
  std::vector<double> clusters_;  ///< by person; empty if the study has none
  Matrix<double> adjustments_;
};

}  // namespace pansurv
