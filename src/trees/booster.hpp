#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>

#include "trees/tree_ensemble.hpp"

namespace pansurv {

// XGBoost's C API, with owned handles and errors as exceptions. It works on one rank, with that rank's
// threads.

/// Rows that hold only the values that are not missing.
struct SparseRows {
  std::vector<Index> first{0};  ///< [rows + 1]
  std::vector<int> features;
  std::vector<float> values;
};

/// XGBoost refuses infinite values, and doubles its extremes to close its bins.
inline float as_tree_value(double value) { return static_cast<float>(std::clamp(value, -1e37, 1e37)); }

/// People to grow trees on. XGBoost bins them once, for every booster that uses them.
class TreeData {
 public:
  /// Copies the row-major `values`, in which NaN is missing.
  TreeData(const float* values, Index rows, Index features);
  /// A categorical feature's values number its levels, and its splits are sets of them.
  TreeData(const SparseRows& rows, const std::vector<bool>& categorical);

  void set_labels(std::span<const float> labels);

 private:
  friend class Booster;
  std::shared_ptr<void> handle_;
};

class Booster {
 public:
  /// XGBoost's own names and values.
  using Parameters = std::vector<std::pair<std::string, std::string>>;

  /// Scores start at 0 and trees are grown from histograms, unless `parameters` say otherwise.
  Booster(TreeData data, std::uint64_t seed, const Parameters& parameters);

  /// Adds one round, for the objective among the parameters.
  void grow();
  /// Adds one round, for these derivatives of a loss by each person's score.
  void grow(std::span<float> slopes, std::span<float> curvatures);
  /// The sums of the trees so far, valid until the next call. Trees seen before are not walked again.
  std::span<const float> scores(const TreeData& data) const;
  TreeEnsemble trees() const;
  /// XGBoost's own measure of each feature's importance in the first `rounds`, such as "gain".
  std::vector<float> importance(std::string_view kind, Index rounds, Index features) const;

 private:
  TreeData data_;
  std::shared_ptr<void> handle_;
  int rounds_ = 0;
};

}  // namespace pansurv
