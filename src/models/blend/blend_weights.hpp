#pragma once

#include "models/blend/blend_evidence.hpp"

namespace pansurv {

/// What the people who judge a member chose in its fit, such as its last round.
enum class Tuning { none, all_outcomes, each_outcome };

/// What is known of a member before it is judged.
struct MemberTraits {
  Tuning tuning;
  bool is_linear = false;
};

/// Takes from one sample's `evidence` what that sample's choices have flattered each member by.
void discount_tuning(const FitJob& job, const std::vector<MemberTraits>& traits,
                     std::vector<WeightEvidence>& evidence);

/// [members, outcomes]: the weights, none negative, with which the members' log hazard ratios predict best.
/// Each outcome's are shrunk towards those common to all. A member gets no weight where it has no score.
/// Collective.
Matrix<double> blend_weights(const FitJob& job, const Scorers& members,
                             const std::vector<MemberTraits>& traits,
                             const std::vector<WeightEvidence>& evidence);

/// [members, outcomes]: each member's share of the variance of the weighted sum, among those at risk.
Matrix<double> variance_shares(const std::vector<WeightEvidence>& evidence, const Matrix<double>& weights);

}  // namespace pansurv
