#pragma once

#include <cstdint>

#include "trees/tree_ensemble.hpp"

namespace pansurv {

/// Exact Shapley values of an ensemble, in the game where an absent feature takes a reference person's value
/// (interventional TreeSHAP). Up to 64 references go down a tree together, as the bits of one word.
class TreeShap {
 public:
  /// `references` are `count` rows, as TreeEnsemble::predict takes them.
  TreeShap(TreeEnsemble trees, const float* references, Index count, Index stride);

  /// Those that the trees split on, ascending. Only they have attributions.
  const std::vector<int>& features() const { return features_; }

  /// Writes [count, features()]. A row's values add up to its prediction less the references' mean. The more
  /// rows in a call, the less each costs: those that a small tree cannot tell apart share its work.
  void attribute(const float* rows, Index count, Index stride, float* attributions) const;
  /// Adds one row's mean attributions against some of the references.
  void add(const float* row, std::span<const Index> references, float* attributions) const;

 private:
  class Walk;

  TreeEnsemble trees_;
  Index references_;
  std::vector<int> features_;
  std::vector<int> places_;  ///< [node] of its feature in features_
  /// [a][b] is (a - 1)! b! / (a + b)!: what a leaf gives each of the a features that must be the person's to
  /// reach it, when b others must be the reference's.
  std::vector<std::vector<float>> shares_;
  std::vector<std::uint64_t> below_;  ///< [word, node] the references that take the first child
};

}  // namespace pansurv
