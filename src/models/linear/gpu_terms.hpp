#pragma once

#include "models/model.hpp"

namespace pansurv {

// These refuse a linear Cox fit that the GPUs in use are too small for. Both are collective.

/// For so many dense terms of each training person, and perhaps of each validation person.
void require_gpus_hold_terms(const FitJob& job, Index terms, bool with_validation);
/// For the job's own terms, unless they are sparse or vary in time, and so stay on the CPU.
void require_gpus_hold_design(const FitJob& job, bool with_validation);

}  // namespace pansurv
