#pragma once

#include "cohort/cohort.hpp"

namespace pansurv {

/// Stores the names, kinds and levels of some columns.
Archive archive_of(const std::vector<Column>& columns);
std::vector<Column> columns_in(const Archive& stored);

/// The columns that a fit learnt from, found by name in another source, with levels numbered as in training.
class BoundColumns : public ColumnSource {
 public:
  /// A column that the source lacks, or holds as another kind, is an error.
  BoundColumns(std::vector<Column> learnt, const ColumnSource& source);

  const std::vector<Column>& columns() const override { return columns_; }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override;
  bool is_sparse(Index column) const override {
    return level_numbers_[column].empty() && source_->is_sparse(places_[column]);
  }
  SparseCells read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const override;

  /// Where each column is in the source.
  const std::vector<Index>& places() const { return places_; }
  /// For each column, the cells so far whose level training never saw. They are read as missing.
  const std::vector<Index>& unseen_levels() const { return unseen_levels_; }

 private:
  const ColumnSource* source_;
  std::vector<Column> columns_;
  std::vector<Index> places_;
  /// For each column, the training number of each of the source's levels.
  std::vector<std::vector<double>> level_numbers_;
  mutable std::vector<Index> unseen_levels_;
};

/// 0, 1, ... for each of the source's columns.
std::vector<Index> every_column(const ColumnSource& source);

}  // namespace pansurv
