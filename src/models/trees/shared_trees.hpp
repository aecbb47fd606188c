#pragma once

#include "models/trees/tree_samples.hpp"
#include "trees/score_booster.hpp"

namespace pansurv {

/// Boosts trees that all the job's outcomes share, and then each outcome's own. Returns the datasets of the
/// model file. Collective.
Archive fit_shared_trees(const FitJob& job, const TreeSamples& samples, const BoostingSettings& settings);

}  // namespace pansurv
