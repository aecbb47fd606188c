#pragma once

#include "cohort/cohort.hpp"
#include "core/arrays.hpp"

namespace pansurv {

/// What the training people's values of each column look like, over all ranks.
struct ColumnSummaries {
  /// From this rank's `rows`. Collective.
  ColumnSummaries(const Communicator& comm, const ColumnSource& source, std::span<const Index> columns,
                  std::span<const Index> rows);

  std::span<const double> counts_of(Index position) const {
    return {level_counts_.data() + first_level_[position], level_counts_.data() + first_level_[position + 1]};
  }
  /// The column at this position, with only the levels that somebody has.
  Column as_seen(Column column, Index position) const;

  double people;
  Eigen::ArrayXd observed;
  Eigen::ArrayXd mean;
  Eigen::ArrayXd squares;  ///< about the mean
  Eigen::ArrayXd zeros;

 private:
  void combine(const Communicator& comm, const Eigen::ArrayXd& origin);

  std::vector<Index> first_level_;
  std::vector<double> level_counts_;
};

}  // namespace pansurv
