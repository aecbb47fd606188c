#pragma once

#include "analyses/evaluation/measures.hpp"

namespace pansurv {

/// The shares of the cases and of the controls whom a model moves to a higher or a lower category of risk
/// than the reference; the net reclassification improvements that they add up to; the same without
/// categories; and the integrated discrimination improvement.
inline constexpr std::array reclassification_measures = {"cases_up",      "cases_down",     "controls_up",
                                                         "controls_down", "nri_cases",      "nri_controls",
                                                         "nri",           "continuous_nri", "idi"};

/// Adds those measures under reclassification/, for each horizon. `own` and `reference` are of the same
/// people. Collective over `group`.
void record_reclassification(const Communicator& group, Bootstrap& bootstrap, const EvaluateOptions& options,
                             std::span<const double> categories, const Followed& people, Index outcome,
                             const OutcomePredictions& own, const OutcomePredictions& reference,
                             Widening widening, Findings& findings);

}  // namespace pansurv
