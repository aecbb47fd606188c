#pragma once

#include "features/transforms/group_transform.hpp"

namespace pansurv {

/// The columns that a fit's transforms make, group by group, and then the source's own. Where names repeat,
/// the first one counts.
class TransformedColumns : public ColumnSource {
 public:
  /// From a state of fit_preprocessing.
  TransformedColumns(const Archive& state, const ColumnSource& source);

  const std::vector<Column>& columns() const override { return columns_; }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override;
  bool is_sparse(Index column) const override;
  SparseCells read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const override;

  /// Those of the state's group with this number; one past the last group gives the source's.
  Range columns_of(Index part) const { return {first_column_[part], first_column_[part + 1]}; }
  /// For each column that the groups read, the cells so far whose level training never saw.
  std::vector<Index> unseen_levels() const;

 private:
  std::deque<GroupTransform> groups_;
  std::vector<const ColumnSource*> parts_;
  std::vector<Index> first_column_{0};
  std::vector<Column> columns_;
};

}  // namespace pansurv
