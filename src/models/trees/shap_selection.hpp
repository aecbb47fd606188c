#pragma once

#include <array>

#include "models/trees/feature_sample.hpp"

namespace pansurv {

class TreeEnsemble;
struct GrownTree;

/// The measures of importance that come from the splits alone, by XGBoost's names. They are stored for
/// comparison.
inline constexpr std::array built_in_importances = {"weight", "gain", "cover", "total_gain", "total_cover"};

struct ShapSelectionOptions {
  enum class Select { none, shap };

  Select select = Select::none;
  double threshold = 0.05;
  double correlation = 0.9;
  Index people = 50'000;

  void declare(Keys& keys);
  bool on() const { return select == Select::shap; }
};

/// The features that matter to each outcome's trees, less those that repeat another.
class ShapSelection {
 public:
  /// The job and the sample must outlive this.
  ShapSelection(const ShapSelectionOptions& options, const FitJob& job, const FeatureSample& sample)
      : options_(options), comm_(&job.comm), features_(&job.encoder.features().columns()), sample_(&sample) {}

  /// For the next outcome, whose trees are given in both forms. Collective.
  void add(const TreeEnsemble& trees, std::span<const GrownTree> grown);
  void store_in(Archive& fit) const;

 private:
  std::vector<double> importance_in(TreeEnsemble trees) const;
  void add_built_in(std::span<const GrownTree> trees);
  /// For each of the `ranked` features, the one that stands in for it, or -1.
  std::vector<int> stand_ins(const std::vector<int>& ranked) const;

  ShapSelectionOptions options_;
  const Communicator* comm_;
  const std::vector<Column>* features_;
  const FeatureSample* sample_;
  // [outcome, feature]
  std::vector<double> importance_;
  std::vector<double> rank_;
  std::vector<int> pruned_for_;
  std::vector<std::uint8_t> selected_;
  std::array<std::vector<float>, built_in_importances.size()> built_in_;
};

}  // namespace pansurv
