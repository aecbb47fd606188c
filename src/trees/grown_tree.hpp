#pragma once

#include "trees/binned_people.hpp"
#include "trees/tree_ensemble.hpp"

namespace pansurv {

/// A tree in terms of bins, as the steps of its growth.
struct GrownTree {
  /// The people who go right make a new leaf, whose number is that of the step counted from 1. The others
  /// keep theirs.
  struct Step {
    int leaf;
    BinSplit split;
    float gain;   ///< twice the fall in the loss
    float cover;  ///< the leaf's curvature
  };

  /// Writes everyone's leaf, whose number must fit a Leaf.
  void find_leaves(const BinnedPeople& people, std::span<Leaf> leaves) const;

  std::vector<Step> splits;
  std::vector<float> values;  ///< [leaf]
};

/// For a checkpoint: only the same program can read it.
Archive archive_of_grown(std::span<const GrownTree> trees);
std::vector<GrownTree> grown_trees_in(const Archive& stored);

/// The same trees in terms of the features' values.
TreeEnsemble ensemble_of(std::span<const GrownTree> trees, const Binning& binning);

}  // namespace pansurv
