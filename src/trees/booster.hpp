#pragma once

#include <memory>
#include <span>
#include <string>

#include "trees/tree_ensemble.hpp"

namespace pansurv {

// XGBoost's C API, with owned handles and errors as exceptions. It works on one rank, with that rank's
// threads.

/// People to grow trees on. XGBoost bins them once, for every booster that uses them.
class TreeData {
 public:
  /// Copies the row-major `values`, in which NaN is missing.
  TreeData(const float* values, Index rows, Index features);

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
  TreeEnsemble trees() const;

 private:
  TreeData data_;
  std::shared_ptr<void> handle_;
  int rounds_ = 0;
};

}  // namespace pansurv
