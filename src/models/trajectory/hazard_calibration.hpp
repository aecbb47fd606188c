#pragma once

#include "models/trajectory/moment_learner.hpp"

namespace pansurv {

/// Dropout and early stopping leave a network's hazards too narrow or too wide, and off in their level. This
/// corrects `network`, a copy of the learner's `weights`.
///
/// The validation people give a slope for each piece and for each outcome, which are pooled where events are
/// few. Biases then make the expected events equal the observed ones. Collective.
void calibrate_hazards(const MomentData& data, MomentLearner& learner, const WeightValues& weights,
                       HazardNetwork& network);

}  // namespace pansurv
