#pragma once

#include "models/model.hpp"

namespace pansurv {

// A linear Cox score for each outcome with no penalty to tune, as a member of a blend.

/// Whether it is cheap beside a network: it needs the terms' covariance, and all their values as floats.
bool linear_path_is_affordable(const FitJob& job);
/// Collective.
void require_gpus_hold_linear_path(const FitJob& job);
/// Returns its state. Any `variances` multiply those of each term's prior, if all terms are dense.
/// Collective.
Archive fit_linear_path(const FitJob& job, std::span<const float> variances = {});
std::unique_ptr<Scorer> linear_path_scorer(const Archive& state);

}  // namespace pansurv
