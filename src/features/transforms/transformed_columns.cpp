#include "features/transforms/transformed_columns.hpp"

#include <algorithm>

namespace pansurv {

TransformedColumns::TransformedColumns(const Archive& state, const ColumnSource& source) {
  const auto& names = state.get<std::string>("groups/name");
  for (std::size_t g = 0; g < names.size(); ++g)
    parts_.push_back(&groups_.emplace_back(state.under(fmt::format("groups/{}", g)), source).result());
  parts_.push_back(&source);
  for (const ColumnSource* part : parts_) {
    std::ranges::copy(part->columns(), std::back_inserter(columns_));
    first_column_.push_back(std::ssize(columns_));
  }
  for (Index g = 0; g < std::ssize(names); ++g) {
    for (Index j = first_column_[g]; j < first_column_[g + 1]; ++j) columns_[j].group = names[g];
  }
}

void TransformedColumns::read_columns(std::span<const Index> rows, std::span<const Index> columns,
                                      double* values) const {
  Matrix<double> read;
  for (Index p = 0; p < std::ssize(parts_); ++p) {
    const Range own = columns_of(p);
    std::vector<Index> wanted;
    std::vector<Index> places;
    for (Index j = 0; j < std::ssize(columns); ++j) {
      if (columns[j] < own.begin || columns[j] >= own.end) continue;
      wanted.push_back(columns[j] - own.begin);
      places.push_back(j);
    }
    if (wanted.empty()) continue;
    read.resize(std::ssize(rows), std::ssize(wanted));
    parts_[p]->read_columns(rows, wanted, read.data());
    for (Index i = 0; i < read.rows(); ++i) {
      for (Index j = 0; j < read.cols(); ++j) values[i * std::ssize(columns) + places[j]] = read(i, j);
    }
  }
}

bool TransformedColumns::is_sparse(Index column) const {
  const Index first = first_column_[groups_.size()];
  return column >= first && parts_.back()->is_sparse(column - first);
}

SparseCells TransformedColumns::read_nonzeros(std::span<const Index> rows,
                                              std::span<const Index> columns) const {
  std::vector<Index> of_source(columns.begin(), columns.end());
  for (Index& column : of_source) column -= first_column_[groups_.size()];
  return parts_.back()->read_nonzeros(rows, of_source);
}

std::vector<Index> TransformedColumns::unseen_levels() const {
  std::vector<Index> cells;
  for (const GroupTransform& group : groups_)
    std::ranges::copy(group.inputs().unseen_levels(), std::back_inserter(cells));
  return cells;
}

}  // namespace pansurv
