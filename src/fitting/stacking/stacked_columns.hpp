#pragma once

#include "fitting/fitted_model.hpp"
#include "fitting/workspace.hpp"

namespace pansurv {

/// A model's outputs are kept for everyone, this many to a dataset, so that reading one is cheap.
inline constexpr Index outputs_per_tile = 16;

/// Where they are kept for the fits without `fold`.
std::filesystem::path outputs_path(const Workspace& workspace, const std::string& model, int fold);

/// The cohort's columns, and then the outputs of earlier models as the fits without `fold` may see them.
class StackedColumns : public ColumnSource {
 public:
  /// `replicate` chooses among the latent values of a model that has several sets. Not collective.
  StackedColumns(const Workspace& workspace, const std::vector<std::string>& models, int fold, int replicate);
  /// For a rehearsal, before those models are fitted: these `outputs` hold random numbers.
  StackedColumns(const Workspace& workspace, const std::vector<Column>& outputs);

  const std::vector<Column>& columns() const override { return columns_; }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override;
  bool is_sparse(Index column) const override {
    return column < std::ssize(cohort_->columns()) && cohort_->is_sparse(column);
  }
  SparseCells read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const override {
    return cohort_->read_nonzeros(rows, columns);
  }

 private:
  struct Tile {
    std::size_t file;
    std::string dataset;
    Range columns;
  };

  const Cohort* cohort_;
  std::vector<Column> columns_;
  std::vector<Hdf5File> files_;
  std::vector<Tile> tiles_;
};

/// The workspace's people, with the outputs of earlier models as the fits without `fold` may see them.
FeatureSources stacked_sources(const Workspace& workspace, int fold);
/// Applies a model's fit without `fold` to the workspace's people. Not collective.
Predictor predictor_of(const Workspace& workspace, const FittedModel& model, int fold);

}  // namespace pansurv
