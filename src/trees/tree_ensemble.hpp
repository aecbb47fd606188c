#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/arrays.hpp"
#include "storage/archive.hpp"

namespace pansurv {

/// Trees see floats, and their thresholds must be able to lie beyond every value.
inline float as_tree_value(double value) { return static_cast<float>(std::clamp(value, -1e37, 1e37)); }

/// Decision trees whose leaves add up, as plain arrays.
class TreeEnsemble {
 public:
  struct Node {
    int feature;  ///< -1 for a leaf
    float value;  ///< the threshold, or the leaf's value
    int below;    ///< the steps to the node for a value below the threshold; that for others follows it
    int missing;  ///< the steps to the node for NaN
    /// For a category, its place in the level sets, whose levels count as above the threshold. Otherwise one
    /// of these:
    int rule = plain;
  };
  static constexpr int plain = -1;
  static constexpr int zero_is_missing = -2;  ///< only in models of release 0.1.0

  TreeEnsemble() = default;
  /// Each level set is its size and then its ascending levels.
  explicit TreeEnsemble(std::vector<Node> nodes, std::vector<int> level_sets = {});

  /// Every tree, one after another, each with its root first.
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<int>& level_sets() const { return level_sets_; }
  const std::vector<int>& roots() const { return roots_; }
  Range nodes_of(std::size_t tree) const {
    return {roots_[tree], tree + 1 < roots_.size() ? roots_[tree + 1] : std::ssize(nodes_)};
  }
  /// Those that the trees split on, ascending.
  std::vector<int> features() const;
  /// Adds other trees, with their leaves multiplied by `weight`.
  void append(const TreeEnsemble& others, float weight);
  /// Feature j becomes feature numbers[j].
  void renumber_features(std::span<const int> numbers);

  /// The steps from a split to the node that takes this value of its feature.
  int steps_from(const Node& node, float value) const {
    if (std::isnan(value) || (node.rule == zero_is_missing && value == 0)) return node.missing;
    if (node.rule < 0) return node.below + (value < node.value ? 0 : 1);
    const int* set = &level_sets_[node.rule];
    return node.below + (std::binary_search(set + 1, set + 1 + *set, static_cast<int>(value)) ? 1 : 0);
  }
  float predict(const float* features) const;
  /// The same for many people, far faster. `values` is [features, people], with a multiple of `lanes` people.
  void add_predictions(const Matrix<float>& values, float* sums) const;
  static constexpr Index lanes = 64;

 private:
  void add_small_tree(Range tree, const float* values, Index stride, float* sums) const;
  void add_large_tree(Range tree, const float* values, Index stride, float* sums) const;

  std::vector<Node> nodes_;
  std::vector<int> level_sets_;
  std::vector<int> roots_;
};

/// Several ensembles in one set of arrays. Two such sets can be joined end to end.
Archive archive_of(const std::vector<TreeEnsemble>& ensembles);
std::vector<TreeEnsemble> ensembles_in(const Archive& stored);

}  // namespace pansurv
