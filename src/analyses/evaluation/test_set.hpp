#pragma once

#include "fitting/workspace.hpp"

namespace pansurv {

/// A part of the test set, or of its follow-up.
struct Subset {
  std::string name;
  std::vector<bool> members;
  double skip_years = 0;
  std::string by{};  ///< the column, if this is one of its values
};

/// The held-out participants, the same on every rank.
struct TestSet {
  /// Collective.
  explicit TestSet(const Workspace& workspace);

  Rows rows;
  std::vector<int> folds;                      ///< from 0, and all 0 without cross-validation
  std::vector<std::uint64_t> resampling_keys;  ///< shared by a cluster
  std::vector<Subset> subsets;                 ///< the first is the whole
  std::vector<Index> adjusted_for;             ///< columns
  std::vector<double> curve_years;
  std::vector<double> weights;        ///< of sampling; or empty
  std::vector<int> censoring_groups;  ///< from 0; or empty
};

/// Round times in years at which curves are given, from 0 up to these people's longest follow-up. Collective.
std::vector<double> curve_years_of(const Workspace& workspace, const Rows& rows);

}  // namespace pansurv
