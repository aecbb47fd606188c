#pragma once

#include "models/model.hpp"

namespace pansurv {

/// Who trains the members of a stack once, and who stops and judges them.
struct InnerFold {
  Sample training;
  Sample left_out;
};

/// Whether the job is small enough for each member to be fitted several times.
bool cross_fitting_is_affordable(const FitJob& job);

/// With cross-fitting, five folds of the training people. Otherwise one, which leaves out the validation
/// people or, without any, a tenth of the training people. Collective.
std::vector<InnerFold> folds_of_stack(const FitJob& job);

}  // namespace pansurv
