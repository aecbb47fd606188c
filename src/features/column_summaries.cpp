#include "features/column_summaries.hpp"

#include <cmath>
#include <utility>

#include "features/split_columns.hpp"

namespace pansurv {
namespace {

/// Sums over one rank's people. Values are measured from each column's first, so that large ones keep their
/// digits and a constant gives 0.
struct ColumnSums {
  explicit ColumnSums(Index columns)
      : observed(Eigen::ArrayXd::Zero(columns)),
        zeros(observed),
        sum(observed),
        squares(observed),
        origin(observed + not_a_number) {}

  void add(const Matrix<double>& raw) {
    for (Index i = 0; i < raw.rows(); ++i) {
      const double* values = raw.data() + i * raw.cols();
#pragma omp simd
      for (Index j = 0; j < raw.cols(); ++j) {
        const double value = values[j];
        const double start = origin[j];
        origin[j] = std::isnan(start) ? value : start;
        const double offset = std::isnan(value - start) ? 0 : value - start;
        observed[j] += std::isnan(value) ? 0.0 : 1.0;
        zeros[j] += value == 0 ? 1.0 : 0.0;
        sum[j] += offset;
        squares[j] += offset * offset;
      }
    }
  }

  /// Zeros are only counted, until add_zeros().
  void add(const SparseCells& nonzeros) {
    if (std::exchange(is_first_, false)) {
      origin.setZero();
      for (const auto& cell : nonzeros.row(0)) origin[cell.place] = std::isnan(cell.value) ? 0 : cell.value;
    }
    zeros += static_cast<double>(nonzeros.rows());
    for (const auto& [j, value] : nonzeros.cells) {
      zeros[j] -= 1;
      if (std::isnan(value)) continue;
      observed[j] += 1;
      sum[j] += value - origin[j];
      squares[j] += (value - origin[j]) * (value - origin[j]);
    }
  }
  void add_zeros() {
    if (is_first_) return;
    observed += zeros;
    sum -= zeros * origin;
    squares += zeros * origin.square();
  }

  Eigen::ArrayXd observed, zeros, sum, squares, origin;

 private:
  bool is_first_ = true;
};

}  // namespace

ColumnSummaries::ColumnSummaries(const Communicator& comm, const ColumnSource& source,
                                 std::span<const Index> columns, std::span<const Index> rows)
    : people(static_cast<double>(comm.sum_of(std::ssize(rows)))), first_level_{0} {
  for (const Index column : columns)
    first_level_.push_back(first_level_.back() + std::ssize(source.columns()[column].levels));
  level_counts_.resize(first_level_.back());
  const SplitColumns split(source, columns);
  ColumnSums dense(std::ssize(split.dense)), sparse(std::ssize(split.sparse));
  comm.agree([&] {
    split.read(rows, [&](Range, const Matrix<double>& raw, const SparseCells& nonzeros) {
      dense.add(raw);
      sparse.add(nonzeros);
      for (Index d = 0; d < raw.cols(); ++d) {
        const Index j = split.dense[d];
        if (first_level_[j + 1] == first_level_[j]) continue;
        for (const double level : raw.col(d)) {
          if (!std::isnan(level)) level_counts_[first_level_[j] + static_cast<Index>(level)] += 1;
        }
      }
    });
  });
  sparse.add_zeros();
  const auto joined = [&](Eigen::ArrayXd ColumnSums::*member) {
    Eigen::ArrayXd all(columns.size());
    for (Index d = 0; d < std::ssize(split.dense); ++d) all[split.dense[d]] = (dense.*member)[d];
    for (Index s = 0; s < std::ssize(split.sparse); ++s) all[split.sparse[s]] = (sparse.*member)[s];
    return all;
  };
  observed = joined(&ColumnSums::observed);
  zeros = joined(&ColumnSums::zeros);
  mean = joined(&ColumnSums::sum);
  squares = joined(&ColumnSums::squares);
  combine(comm, joined(&ColumnSums::origin));
}

void ColumnSummaries::combine(const Communicator& comm, const Eigen::ArrayXd& origin) {
  const Index count = observed.size();
  Eigen::ArrayXd common = origin.isNaN().select(-infinity, origin);
  comm.max(common.data(), count);
  common = common.isFinite().select(common, 0.0);
  const Eigen::ArrayXd shift = origin.isNaN().select(0.0, origin - common);
  squares += shift * (2 * mean + shift * observed);
  mean += shift * observed;
  for (Eigen::ArrayXd* sums : {&observed, &mean, &squares, &zeros}) comm.sum(sums->data(), count);
  comm.sum(level_counts_);
  squares = (squares - mean.square() / observed.max(1.0)).max(0.0);
  mean = common + mean / observed.max(1.0);
}

Column ColumnSummaries::as_seen(Column column, Index position) const {
  const std::span<const double> counts = counts_of(position);
  std::vector<std::string> seen;
  for (std::size_t level = 0; level < counts.size(); ++level) {
    if (counts[level] > 0) seen.push_back(column.levels[level]);
  }
  column.levels = std::move(seen);
  return column;
}

}  // namespace pansurv
