#include "models/trees/feature_sample.hpp"

#include "features/bound_columns.hpp"
#include "features/split_columns.hpp"
#include "trees/tree_ensemble.hpp"

namespace pansurv {

FeatureSample::FeatureSample(const FitJob& job, Index most_people)
    : people_(std::min(most_people, job.training.people)),
      dense_places_(job.encoder.features().columns().size(), -1),
      nonzeros_(dense_places_.size()) {
  const Index first_of_rank = job.comm.sum_before(std::ssize(job.training.rows));
  Rows rows;
  for (Index n = 0; n < people_; ++n) {
    const Index i = n * job.training.people / people_ - first_of_rank;
    if (i >= 0 && i < std::ssize(job.training.rows)) rows.push_back(job.training.rows[i]);
  }
  std::vector<Index> firsts = job.comm.gather_all(std::vector{job.comm.sum_before(std::ssize(rows))});
  firsts.push_back(people_);
  const Index first = firsts[job.comm.rank()];

  const SplitColumns columns(job.encoder.features(), every_column(job.encoder.features()));
  for (Index place = 0; place < std::ssize(columns.dense); ++place)
    dense_places_[columns.dense[place]] = place;
  std::vector<Nonzero> mine;
  job.comm.agree([&] {
    dense_.resize(people_, std::ssize(columns.dense));
    columns.read(rows, [&](Range block, const Matrix<double>& values, const SparseCells& cells) {
      dense_.middleRows(first + block.begin, block.size()) =
          values.unaryExpr([](double value) { return as_tree_value(value); });
      for (Index i = 0; i < block.size(); ++i) {
        for (const SparseCells::Cell& cell : cells.row(i)) {
          mine.push_back({static_cast<int>(columns.sparse[cell.place]),
                          static_cast<int>(first + block.begin + i), as_tree_value(cell.value)});
        }
      }
    });
  });
  if (dense_.size() > 0) job.comm.gather_in_place(dense_.data(), sizeof(float) * dense_.cols(), firsts);
  for (const Nonzero& cell : job.comm.gather_all(mine)) nonzeros_[cell.feature].push_back(cell);
}

std::vector<float> FeatureSample::values_of(Index feature) const {
  std::vector<float> values(people_);
  if (const Index place = dense_places_[feature]; place >= 0)
    as_array(values.data(), people_) = dense_.col(place);
  for (const Nonzero& cell : nonzeros_[feature]) values[cell.person] = cell.value;
  return values;
}

std::optional<std::vector<float>> FeatureSample::rare_values_of(Index feature) const {
  if (dense_places_[feature] >= 0 || 5 * std::ssize(nonzeros_[feature]) > people_) return std::nullopt;
  std::vector<float> values;
  for (const Nonzero& cell : nonzeros_[feature]) values.push_back(cell.value);
  return values;
}

}  // namespace pansurv
