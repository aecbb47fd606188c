#pragma once

#include "solvers/linear_cox.hpp"

namespace pansurv {

/// Approximate posterior means of the Cox coefficients, [features, outcomes], under a prior that is learnt
/// from all the outcomes together. An outcome without events gets NaN. Collective.
///
/// The prior is a mixture of normal laws, from very narrow to wide. So it acts as a ridge where effects are
/// many and small, and as a lasso where they are few and large, with no penalty to tune. Each feature and
/// each outcome tilts the mixture in its own way. The posterior is a mean-field one, on a
/// quadratic model of the loss that a few passes over the people correct. Any `variances` multiply those of
/// each feature's prior.
Matrix<float> posterior_means(Design<float>& design, const RiskSets& risk_sets,
                              std::span<const float> variances = {});

}  // namespace pansurv
