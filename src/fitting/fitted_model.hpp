#pragma once

#include <set>

#include "fitting/fit.hpp"
#include "fitting/participant_values.hpp"
#include "fitting/predictor.hpp"

namespace pansurv {

/// A model file, models/NAME.h5. This class and FittedModelWriter are the only code that knows its layout.
/// It needs no study and no workspace. No member is collective.
///
/// With cross-validation the file also holds the fit that left out each fold, which `fold` chooses.
class FittedModel {
 public:
  /// A model that fed this one, and which fit of it.
  struct Input {
    std::string name;
    std::string fingerprint;
  };

  explicit FittedModel(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }
  std::string name() const { return path().stem().string(); }
  std::string fingerprint() const { return file_.attribute("fingerprint"); }
  /// The names of its scores: outcomes, or a feature model's outputs.
  std::vector<std::string> outcomes() const { return read<std::string>("outcomes"); }
  TimeScale time_scale() const;
  /// The models whose scores or latent values are among its features.
  std::vector<Input> inputs() const;

  /// The keys that a fit was made with, a search's choices included.
  ModelSpec spec(int fold = Split::no_fold) const;
  std::vector<std::string> terms(int fold = Split::no_fold) const {
    return read<std::string>("features", fold);
  }
  FitNotes notes(int fold = Split::no_fold) const;
  TrainingSummary training(int fold = Split::no_fold) const {
    return TrainingSummary(read_archive("training", fold));
  }
  /// The raw columns that it reads.
  std::vector<Column> columns() const;
  /// The columns that a fit selected for each outcome: those with a term that the estimator marked or, if it
  /// marks none, that has a coefficient other than zero.
  std::map<std::string, std::set<std::string>> selected_columns(int fold) const;
  /// The part of the preprocessing that names the terms and their columns, without any large transforms.
  Archive term_names(int fold = Split::no_fold) const;
  /// The state of the first replicate's Encoder, and of its Scorer.
  Archive preprocessing(int fold = Split::no_fold) const;
  Archive state(int fold = Split::no_fold) const { return read_archive("replicates/0/state", fold); }
  /// Each seed replicate's state. The first has the preprocessing.
  std::vector<FitResult> replicates(int fold = Split::no_fold) const;

  /// Scores the rows of `people`, which must outlive the result. They need the model's columns under the same
  /// names. For a stacked model, those include the outputs of inputs() as `MODEL.OUTPUT`.
  Predictor predictor(const ColumnSource& people, int fold = Split::no_fold) const;
  Predictor predictor(const FeatureSources& sources, int fold) const;
  /// False if it needs a file of participants' values, and that is missing or from another fit.
  bool is_complete() const { return has_participant_values(file_, participant_values_path(path())); }

  // The datasets that only some estimators give, such as "coefficients", as the manual names them.
  bool has(const std::string& dataset, int fold = Split::no_fold) const {
    return file_.has(place(dataset, fold));
  }
  Shape shape(const std::string& dataset, int fold = Split::no_fold) const {
    return file_.shape(place(dataset, fold));
  }
  template <class T>
  std::vector<T> read(const std::string& dataset, int fold = Split::no_fold) const {
    return file_.read<T>(place(dataset, fold));
  }
  Archive read_archive(const std::string& group, int fold = Split::no_fold) const {
    return file_.read_archive(place(group, fold));
  }

 private:
  static std::string place(const std::string& name, int fold);
  /// With any participants' values that belong in it.
  Archive read_whole(const std::string& group, int fold) const;

  Hdf5File file_;
};

/// Writes a model file, one fit at a time. Every member is collective.
class FittedModelWriter {
 public:
  FittedModelWriter(const Communicator& comm, const std::filesystem::path& path, const ModelSpec& spec,
                    const std::vector<std::string>& outcomes, TimeScale scale);

  /// `load` runs on the root.
  void add_fit(const Fit& fit, const std::function<FitResult()>& load);
  /// The root's datasets about the model as a whole, such as its "search" or its "refits".
  void add_group(const std::string& name, Archive datasets);
  void publish(const Provenance& provenance, const Fingerprint& fingerprint);

 private:
  Communicator comm_;
  ResultFile file_;
  ParticipantValuesWriter values_;
};

}  // namespace pansurv
