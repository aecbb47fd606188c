#pragma once

#include "trees/tree_grower.hpp"

namespace pansurv {

/// The mean of `count` trees on the same derivatives, each with a subsample and draws of its own. A leaf
/// holds `start` plus `step` times its Newton step. Collective.
inline TreeEnsemble grow_forest(TreeGrower& grower, const Binning& binning, ScoreDerivatives derivatives,
                                int count, Random random, float start = 0, float step = 1) {
  TreeEnsemble forest;
  for (int t = 0; t < count; ++t) {
    GrownTree tree = grower.grow(grower.subsampled(derivatives, random), binning.all, random);
    for (float& value : tree.values) value = start + step * value;
    forest.append(ensemble_of({&tree, 1}, binning), 1 / static_cast<float>(count));
  }
  return forest;
}

}  // namespace pansurv
