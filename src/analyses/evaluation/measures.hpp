#pragma once

#include "analyses/evaluation/bootstrap.hpp"
#include "analyses/evaluation/findings.hpp"
#include "analyses/evaluation/sample.hpp"
#include "metrics/concordance.hpp"
#include "metrics/intervals.hpp"
#include "plan/evaluate_options.hpp"

namespace pansurv {

/// One resampled number.
struct Estimate {
  Draws draws;
  Index events = 0;  ///< that it rests on
  Reason if_undefined = Reason::not_estimable;
  IntervalKind kind = IntervalKind::concordance;
  /// Whether it measures what the model learnt, and so varies with the other folds' outcomes too.
  bool is_learnt = true;
};

/// A named statistic of one outcome: one estimate, or an array of them over horizons and thresholds.
struct Measure {
  Shape shape;
  std::vector<Estimate> estimates;
};

/// What resampled errors are multiplied by.
struct Widening {
  double for_clusters = 1;  ///< see widening_of_resamples
  double for_folds = 1;     ///< see cross_validation_factor

  double of(const Estimate& estimate) const { return for_clusters * (estimate.is_learnt ? for_folds : 1); }
};

/// Everything about one outcome that has a bootstrap interval, and the counts behind it.
struct Measures {
  std::map<std::string, Measure> named;
  Index people = 0;
  PairCounts pairs;
  Widening widening;
  /// By horizon: those at risk with a predicted risk, and the cases among them.
  std::vector<Index> horizon_people, horizon_cases;
};

/// Collective over `group`, whose ranks all hold the same data.
Measures measure_outcome(const Communicator& group, Bootstrap& bootstrap, const EvaluateOptions& options,
                         const Followed& people, Index outcome, const OutcomePredictions& predictions);

/// Harrell's pairs, counted within folds and strata, and summed.
PairCounts count_pairs(const Followed& people, Index outcome, const std::vector<double>& scores);

/// `own` less `reference`, draw by draw, under the names NAME_difference.
Measures differences_between(const Measures& own, const Measures& reference);
/// Sets the widening for folds from C, or from its difference, for a model that learnt so many terms from the
/// folds.
void allow_for_folds(Measures& measures, double terms);

/// Adds NAME, NAME_error, NAME_interval and NAME_reason for each measure.
void record_measures(const Measures& measures, int min_events, Findings& findings);
void record_counts(const Measures& measures, Findings& findings);

}  // namespace pansurv
