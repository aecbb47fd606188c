#pragma once

#include "models/model.hpp"
#include "survival/risk_sets.hpp"
#include "trees/binned_people.hpp"

namespace pansurv {

/// This rank's training and validation people, binned once for all the outcomes.
struct TreeSamples {
  /// A number gets up to `bins` bins. With `sparse`, a value that most people have is not stored. Collective.
  TreeSamples(const FitJob& job, int bins, bool sparse);
  TreeSamples(const TreeSamples&) = delete;

  Binning binning;
  BySample<BinnedPeople> people;
};

/// The risk sets of the training and the validation people, for the job's outcomes. Collective.
BySample<RiskSets> risk_sets_by_sample(const FitJob& job);

}  // namespace pansurv
