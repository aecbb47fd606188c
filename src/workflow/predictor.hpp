#pragma once

#include "models/model.hpp"
#include "workflow/model_spec.hpp"

namespace pansurv {

/// A stored fit, with its preprocessing and its seed replicates, applied to a source of raw columns.
class Predictor {
 public:
  /// From the group of a model file that holds one fit: "" for the model itself, or "folds/2".
  Predictor(const Hdf5File& model_file, const std::string& group, const ColumnSource& source);
  Predictor(const Model& model, const Archive& preprocessing, const std::vector<Archive>& states,
            Index outcomes, const ColumnSource& source);

  Index outcomes() const { return outcomes_; }
  Index replicates() const { return std::ssize(scorers_); }
  const Encoder& encoder() const { return encoder_; }

  /// Each replicate's scores, [rows, outcomes]. Not collective.
  std::vector<Matrix<double>> score_each(std::span<const Index> rows);
  /// Their mean.
  Matrix<double> score(std::span<const Index> rows) { return mean_of(score_each(rows)); }
  static Matrix<double> mean_of(std::vector<Matrix<double>> replicates);

 private:
  Encoder encoder_;
  Index outcomes_;
  std::vector<std::unique_ptr<Scorer>> scorers_;
};

/// The group of a model file that holds the fit without this fold, or with Split::no_fold the model itself.
inline std::string fit_group(int fold) { return fold < 0 ? "" : "folds/" + std::to_string(fold); }

/// The keys that a stored fit was made with, a search's choices included.
ModelSpec stored_spec(const Hdf5File& model_file, const std::string& name, int fold);

TimeScale scale_of_model(const Hdf5File& model_file);

}  // namespace pansurv
