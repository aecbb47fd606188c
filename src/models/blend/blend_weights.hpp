#pragma once

#include "models/blend/blend_evidence.hpp"

namespace pansurv {

/// What the people who judge a member chose in its fit, such as its last round.
enum class Tuning { none, all_outcomes, each_outcome };

/// Takes from `evidence` what those choices have flattered each member by.
void discount_tuning(std::vector<WeightEvidence>& evidence, const std::vector<Tuning>& tunings);

/// [members, outcomes]: the weights, none negative, with which the members' log hazard ratios predict best.
/// Each outcome's are shrunk towards those common to all. `scored` is [members, outcomes], with 0 where a
/// member has no score and so gets no weight, and 1 elsewhere.
Matrix<double> blend_weights(const std::vector<WeightEvidence>& evidence, const std::vector<Tuning>& tunings,
                             const Matrix<double>& scored);

/// That last argument, for members that read so many terms.
Matrix<double> outcomes_scored(const Scorers& members, Index terms);

/// [members, outcomes]: each member's share of the variance of the weighted sum, among those at risk.
Matrix<double> variance_shares(const std::vector<WeightEvidence>& evidence, const Matrix<double>& weights);

}  // namespace pansurv
