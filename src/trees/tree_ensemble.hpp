#pragma once

#include <span>
#include <string_view>

#include "storage/archive.hpp"

namespace pansurv {

/// Decision trees whose leaves add up, as plain arrays. Stored this way, they outlive XGBoost's formats, and
/// one person can be scored without the library's cost per call.
class TreeEnsemble {
 public:
  struct Node {
    int feature;  ///< -1 for a leaf
    float value;  ///< the threshold, or the leaf's value
    int below;    ///< the steps to the node for a value below the threshold; that for others follows it
    int missing;  ///< the steps to the node for NaN
  };

  TreeEnsemble() = default;
  explicit TreeEnsemble(std::vector<Node> nodes);
  /// From a model in XGBoost's JSON format.
  static TreeEnsemble from_json(std::string_view model);

  /// Every tree, one after another, each with its root first.
  const std::vector<Node>& nodes() const { return nodes_; }
  /// Feature j becomes feature numbers[j].
  void renumber_features(std::span<const int> numbers);

  float predict(const float* features) const;

 private:
  std::vector<Node> nodes_;
  std::vector<int> roots_;
};

/// Several ensembles in one set of arrays.
Archive archive_of(const std::vector<TreeEnsemble>& ensembles);
std::vector<TreeEnsemble> ensembles_in(const Archive& stored);

}  // namespace pansurv
