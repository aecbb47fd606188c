#pragma once

#include "fitting/workspace.hpp"

namespace pansurv {

/// The time scale of a fit's baseline hazards, given the `usual` one of its model.
///
/// A classifier or a published score knows nothing of the age scale, so its score already holds the effect of
/// age. A baseline hazard by age would count that twice, and make short risks too high. Such a score gets
/// time since baseline instead, if follow-up reaches the horizons. Not collective.
TimeScale scale_of_risks(const Workspace& workspace, const ModelSpec& spec, const Encoder& encoder, int fold,
                         TimeScale usual);

}  // namespace pansurv
