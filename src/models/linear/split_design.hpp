#pragma once

#include "models/model.hpp"
#include "models/training_range.hpp"
#include "solvers/design.hpp"

namespace pansurv {

/// Whether the job's designs in float keep the sparse terms apart, and hold only their unusual values.
bool splits_designs(const FitJob& job);

/// Such a design of a sample, which is read through `range`. `own` is as for design_of. Collective.
Design<float> split_design(const FitJob& job, const Sample& sample, Index own, TrainingRange& range);

}  // namespace pansurv
