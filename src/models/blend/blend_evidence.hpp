#pragma once

#include "models/model.hpp"

namespace pansurv {

using Scorers = std::vector<std::unique_ptr<Scorer>>;

/// One outcome's log partial likelihood as a function of the members' weights w, to second order:
/// slopes' w - w' information w / 2.
struct WeightEvidence {
  double events = 0;
  Vector<double> slopes;
  Matrix<double> information;

  WeightEvidence& operator+=(const WeightEvidence& more);
};

inline constexpr Index most_members = 4;

/// What some `people` say of each outcome's weights. None of `members` has learnt from them. If the weights
/// are meant for means over several folds' fits, of which `members` are one fold's, `means` has those;
/// otherwise it is empty. Collective.
std::vector<WeightEvidence> weight_evidence(const FitJob& job, const Sample& people, const Scorers& members,
                                            const Scorers& means = {});

}  // namespace pansurv
