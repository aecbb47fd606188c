#pragma once

#include "analyses/explain/explain_options.hpp"
#include "analyses/explain/explained_fit.hpp"

namespace pansurv {

/// A few people's attributions. They are all that is ever held.
struct AttributedPeople {
  Range places;                ///< in the list that was asked for
  Matrix<float> attributions;  ///< [people * features, outputs]
  Matrix<float> values;        ///< [people, features]
  Matrix<double> scores;       ///< [people, outputs]
  /// The references' means: of the scores, and of the values that are not missing.
  Eigen::ArrayXd reference_scores, reference_values;

  const float* of(Index person, Index feature) const {
    return &attributions(person * values.cols() + feature, 0);
  }
};

/// A model of the study, with the people to explain and their references.
class ExplainedModel {
 public:
  /// Collective.
  ExplainedModel(const Workspace& study_workspace, const ModelSpec& model, const ExplainOptions& chosen);

  bool is_autoencoder() const { return !spec.predicts_outcomes(); }
  /// The fit that explains this person.
  int fold_of(Index row) const { return held_out_ ? workspace.split.fold_of(row) : Split::no_fold; }
  /// Up to `most` of those whom a fit learnt from, at random. Collective.
  Rows training_people(int fold, Index most) const;
  /// One set of references or, where features are rare, several that the people take turns with.
  const std::vector<Rows>& references(int fold) const { return references_.at(fold); }
  /// For one of `people`.
  Index reference_set_of(Index row) const;
  /// The cohort's columns that the model, or one that feeds it, reads.
  const std::vector<Index>& columns() const { return columns_; }
  const FeatureList& features() const { return features_; }
  /// Who is explained and how, as datasets.
  Archive description() const;

  /// What to do with some people's attributions.
  struct Visitor {
    /// For this rank's people. It must not communicate.
    std::function<void(const AttributedPeople&)> use;
    /// On all ranks, when the first `done` people are through.
    std::function<void(Index done)> pause;
  };
  /// For some of `people` in their order, from the place `first` on, and for `chosen`, which are places in
  /// `outputs`. Collective.
  void attribute(const Communicator& comm, const Rows& rows, Index first, const std::vector<Index>& chosen,
                 const Visitor& visitor);

  const Workspace& workspace;
  const ModelSpec& spec;
  const ExplainOptions& options;
  /// The scores to explain: their numbers in the model, and their names.
  std::vector<Index> outputs;
  std::vector<std::string> output_names;
  /// By fold, and then by row.
  Rows people;
  /// The landmarks at which any of `people` is explained, ascending; empty without [landmarks].
  std::vector<double> landmarks;
  /// For each of `people`, the place of their landmark among those.
  std::vector<int> landmark_places;

 private:
  void choose_outputs();
  /// Collective.
  Rows with_all_terms(Rows rows, int fold) const;
  void choose_people();
  void find_landmarks();
  std::vector<Rows> draw_references(int fold) const;
  void choose_references();
  ExplainedFit::Context context_of(int fold) {
    return {workspace, features_, fold, options.steps, !options.references, involved_};
  }

  bool held_out_ = false;
  Index eligible_ = 0;
  std::string method_;
  bool linear_ = false;
  std::vector<Index> columns_;
  std::map<int, std::vector<Rows>> references_;
  Rows involved_;
  FeatureList features_;
};

/// The values at some places.
template <class T>
std::vector<T> picked(const std::vector<T>& values, const std::vector<Index>& places) {
  std::vector<T> some;
  for (const Index place : places) some.push_back(values[place]);
  return some;
}

/// The places of the `count` largest values, the largest first. NaN is never among them.
std::vector<Index> largest_places(const Eigen::ArrayXd& values, Index count);

}  // namespace pansurv
