#pragma once

#include <functional>

#include "cohort/cohort.hpp"
#include "core/arrays.hpp"

namespace pansurv {

/// Reads some columns in time that follows what is stored: of a sparse column, only the cells that are not 0.
class SplitColumns {
 public:
  /// `columns` are distinct. Those that `whole` marks are read as dense ones. The source must outlive this.
  SplitColumns(const ColumnSource& source, std::span<const Index> columns,
               const std::vector<bool>& whole = {});

  /// Calls use(block, values, nonzeros) for consecutive blocks of `rows`. `values` is [block, dense], and the
  /// places of `nonzeros` are in `sparse`. Not collective.
  void read(std::span<const Index> rows,
            const std::function<void(Range, const Matrix<double>&, const SparseCells&)>& use) const;

  /// Ascending places in `columns`.
  std::vector<Index> dense, sparse;

 private:
  const ColumnSource* source_;
  std::vector<Index> dense_columns_, sparse_columns_;
};

}  // namespace pansurv
