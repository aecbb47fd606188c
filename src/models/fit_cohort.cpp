#include "models/fit_cohort.hpp"

#include <algorithm>

namespace pansurv {

FitCohort::FitCohort(const Cohort& cohort, const ColumnSource& features, std::span<const Index> rows)
    : cohort_(&cohort), features_(&features), own_(cohort.people()) {
  // The episodes of a time-varying fit have rows beyond the people's.
  if (!rows.empty()) own_.resize(std::max(cohort.people(), std::ranges::max(rows) + 1));
  for (const Index row : rows) own_[row] = true;
}

void FitCohort::require_own(std::span<const Index> rows) const {
  if (std::ranges::all_of(rows, [&](Index row) { return row < std::ssize(own_) && own_[row]; })) return;
  fail("a fit asked for a participant outside its training and validation sets; this is a fault of pansurv");
}

void FitCohort::read_columns(std::span<const Index> rows, std::span<const Index> columns,
                             double* values) const {
  require_own(rows);
  features_->read_columns(rows, columns, values);
}

SparseCells FitCohort::read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const {
  require_own(rows);
  return features_->read_nonzeros(rows, columns);
}

FollowUp FitCohort::follow_up(std::span<const Index> rows, std::span<const Index> outcomes) const {
  require_own(rows);
  return cohort_->follow_up(rows, outcomes);
}

}  // namespace pansurv
