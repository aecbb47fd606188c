#pragma once

#include "cohort/cohort.hpp"

namespace pansurv {

/// The cohort as one fit may see it. It reads the fit's own training and validation rows and refuses all
/// others, so that no estimator can learn from a test participant. No member is collective.
class FitCohort : public ColumnSource {
 public:
  /// The columns of `features` start with the cohort's. `rows` are those of all ranks, in any order.
  FitCohort(const Cohort& cohort, const ColumnSource& features, std::span<const Index> rows);

  const CohortOutline& outline() const { return cohort_->outline(); }
  const std::vector<Outcome>& outcomes() const { return cohort_->outcomes(); }
  const std::vector<Column>& columns() const override { return features_->columns(); }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override;
  bool is_sparse(Index column) const override { return features_->is_sparse(column); }
  SparseCells read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const override;
  FollowUp follow_up(std::span<const Index> rows, std::span<const Index> outcomes) const;

 private:
  void require_own(std::span<const Index> rows) const;

  const Cohort* cohort_;
  const ColumnSource* features_;
  std::vector<bool> own_;
};

}  // namespace pansurv
