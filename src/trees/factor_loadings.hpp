#pragma once

#include "trees/score_booster.hpp"

namespace pansurv {

/// Finds the ways in which outcomes depend alike on the features, and returns how much each outcome takes of
/// each such factor: [factors, outcomes]. The outcomes that carry a factor have loadings of about 1 or -1.
/// `risk_sets` are those of the training people. Collective.
Matrix<float> factor_loadings(BoostingContext& context, const RiskSets& risk_sets, Index most_factors);

}  // namespace pansurv
