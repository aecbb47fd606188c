#pragma once

#include "analyses/evaluation/findings.hpp"
#include "analyses/evaluation/sample.hpp"
#include "plan/evaluate_options.hpp"

namespace pansurv {

inline constexpr int calibration_groups = 10;
inline constexpr std::array tertile_names = {"low", "middle", "high"};

/// For each horizon and tenth of predicted risk: the mean prediction and the Aalen-Johansen risk.
/// `clusters` are by person, and empty if the study has none.
void record_calibration(const EvaluateOptions& options, const Followed& people, Index outcome,
                        const OutcomePredictions& predictions, std::span<const double> clusters,
                        Findings& findings);

/// Each person's third of the scores among those at risk in their fold, from 0; NaN for the others.
std::vector<double> tertile_of_each(const Followed& people, Index outcome, const std::vector<double>& scores);

/// Kaplan-Meier and Aalen-Johansen for each tertile, and the log-rank test, all on time since baseline.
void record_tertile_curves(const Followed& people, Index outcome, const std::vector<double>& tertiles,
                           const std::vector<double>& years, std::span<const double> clusters, int min_events,
                           Findings& findings);

}  // namespace pansurv
