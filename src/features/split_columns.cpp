#include "features/split_columns.hpp"

#include "core/timing.hpp"

namespace pansurv {

SplitColumns::SplitColumns(const ColumnSource& source, std::span<const Index> columns,
                           const std::vector<bool>& whole)
    : source_(&source) {
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const bool is_sparse = (whole.empty() || !whole[j]) && source.is_sparse(columns[j]);
    (is_sparse ? sparse : dense).push_back(j);
    (is_sparse ? sparse_columns_ : dense_columns_).push_back(columns[j]);
  }
}

void SplitColumns::read(
    std::span<const Index> rows,
    const std::function<void(Range, const Matrix<double>&, const SparseCells&)>& use) const {
  const Timed timed(Activity::preprocessing);
  Matrix<double> values;
  SparseCells nonzeros;
  // Each call for nonzeros looks up every column, so it should serve many rows.
  const Index block_rows =
      std::clamp<Index>((1 << 17) / (std::ssize(dense) + 1), sparse.empty() ? 64 : 512, 8192);
  for_blocks(std::ssize(rows), block_rows, [&](Range block) {
    const std::span<const Index> some = rows.subspan(block.begin, block.size());
    values.resize(block.size(), std::ssize(dense));
    if (!dense.empty()) source_->read_columns(some, dense_columns_, values.data());
    if (sparse.empty()) {
      nonzeros.first.assign(block.size() + 1, 0);
    } else {
      nonzeros = source_->read_nonzeros(some, sparse_columns_);
    }
    use(block, values, nonzeros);
  });
}

}  // namespace pansurv
