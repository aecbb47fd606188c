#pragma once

#include "models/fit_notes.hpp"

namespace pansurv {

/// The people and events that a fit learnt from.
struct TrainingSummary {
  TrainingSummary() = default;
  explicit TrainingSummary(const Archive& stored);
  Archive archive() const;

  /// Whether `min_cases` kept the outcome from being fitted.
  bool is_too_rare(Index outcome) const { return min_cases > 1 && events.at(outcome) < min_cases; }

  std::vector<Index> at_risk;  ///< [outcomes]
  std::vector<Index> events;
  std::vector<double> person_years;
  int min_cases = 1;
  Index participants = 0;
  Index validation_participants = 0;
  int ranks = 1;
};

/// All that is kept of a trial: how it did on the validation people.
struct TrialVerdict {
  TrialVerdict() = default;
  explicit TrialVerdict(const Archive& stored);
  Archive archive() const;

  /// [outcomes]; for a feature model, its one validation criterion.
  std::vector<double> c_index;
  std::vector<Index> validation_events;
  /// The messages of the jobs that diverged.
  std::vector<std::string> failures;
  Index participants = 0;  ///< who trained it
};

/// One fit of a model: what its estimator returned, with the preprocessing and a summary of the training.
class FitResult {
 public:
  FitResult() = default;
  explicit FitResult(Archive datasets) : datasets_(std::move(datasets)) {}
  /// From the jobs that fitted consecutive ranges of outcomes, which are along the last axis of each dataset.
  static FitResult of_jobs(std::vector<Archive> jobs);

  /// What Model::scorer() takes.
  Archive state() const { return datasets_.under("state"); }
  /// The state of the Encoder. A later replicate has one only if its features differ from the first's.
  bool has_preprocessing() const { return datasets_.has("preprocessing/terms/name"); }
  Archive preprocessing() const { return datasets_.under("preprocessing"); }
  FitNotes notes() const { return FitNotes(datasets_.under("notes")); }
  TrainingSummary training() const { return TrainingSummary(datasets_.under("training")); }
  /// Everything, under the names of the model file. Those that only some estimators give are read from here.
  const Archive& datasets() const { return datasets_; }

  void set_preprocessing(Archive preprocessing) {
    datasets_.insert("preprocessing", std::move(preprocessing));
  }
  void set_training(const TrainingSummary& training) { datasets_.insert("training", training.archive()); }
  void add(Archive more) { datasets_.insert("", std::move(more)); }
  /// Puts one outcome's regression on `terms` alone in its place among all `count` terms. The dataset "uses"
  /// then marks the terms that it had.
  void widen_to_all_terms(const std::vector<Index>& terms, Index count, Index outcome);

  // These move large parts out, where a copy would cost memory.
  Archive take_state() { return datasets_.take("state"); }
  Archive take_preprocessing() { return datasets_.take("preprocessing"); }
  Archive take_datasets() { return std::move(datasets_); }
  /// The state and the preprocessing, from which a FitResult that can score is made again.
  Archive take_for_scoring();

 private:
  Archive datasets_;
};

/// For each term of a stored preprocessing, the column that it comes from. A spline's further terms and
/// interactions get an empty name.
std::vector<std::string> columns_behind_terms(const Archive& preprocessing);
/// The models whose outputs are among the columns of a stored preprocessing.
std::vector<std::string> models_feeding(const Archive& preprocessing);

}  // namespace pansurv
