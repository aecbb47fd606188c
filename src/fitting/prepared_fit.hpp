#pragma once

#include "features/term_support.hpp"
#include "fitting/fit.hpp"
#include "fitting/stacking/fit_features.hpp"
#include "fitting/time_varying.hpp"
#include "models/model.hpp"

namespace pansurv {

/// A fit's people, follow-up and preprocessing, on the group that runs it. Every member is collective.
class PreparedFit {
 public:
  /// `outcomes` are the cohort's.
  PreparedFit(Communicator group, const Workspace& workspace, const Fit& fit,
              const std::vector<Index>& outcomes);

  const Fit& fit() const { return *fit_; }
  /// Those who can be scored at baseline, also where the estimator follows more of them through episodes.
  const Sample& training() const { return episodes_ ? at_baseline_ : training_; }
  const Sample& validation() const { return validation_; }
  /// Fits the preprocessing, or finds it done. run() calls this if nobody has.
  void preprocess();
  /// After preprocess(): lets an estimator with this fit's terms refuse its keys.
  void check_keys_of(const Model& model);
  /// Fits a range of the outcomes, and returns what the job keeps.
  Archive run(Range part, Checkpoint& checkpoint);

 private:
  std::string label() const;
  /// Whether nobody is held out, so that the fit with Fit::People::everyone would be this same one.
  bool stands_for_everyone() const;
  Rows complete(Rows rows) const;
  /// Those that the terms are learnt from: the training people's, or their episodes'.
  const Rows& training_rows() const { return episodes_ ? episodes_->of_training().rows : training_.rows; }
  FitResult fit_outcomes(Range part, Checkpoint& checkpoint);
  FitResult fit_chosen_terms(const Encoder& offered, Range part, Checkpoint& checkpoint);
  FitJob job_on(const Encoder& terms, Range part, Checkpoint& checkpoint, FitCache& kept) const;
  Sample sample_of(const Rows& rows, const std::vector<Index>& outcomes) const;
  bool has_events(const Sample& sample) const;
  void set_aside_rare_outcomes();
  TrainingSummary describe_training(Range part) const;
  /// For each of training_rows(), without the events that have no weight or come after a classifier's
  /// horizon.
  FollowUp events_counted_by(const Archive& fitted) const;
  /// How few people and events each term rests on, for the sharing rule.
  Archive describe_support(Range part, const Archive& fitted);
  TrialVerdict run_trial(Range part, Checkpoint& checkpoint);
  /// Each outcome's C among the validation people.
  std::vector<double> judge(FitResult result, Range part) const;

  Communicator group_;
  const Workspace* workspace_;
  const Fit* fit_;
  FitFeatures features_;
  std::vector<Index> outcomes_;
  Sample training_;
  std::unique_ptr<FitEpisodes> episodes_;  ///< of a time-varying fit
  Sample at_baseline_;                     ///< what training() gives for such a fit
  Sample validation_;
  /// Counted among the training people, before any outcome was set aside. Empty until run() needs them.
  std::vector<OutcomeCounts> counts_;
  Archive preprocessing_;
  /// All that the estimator reads, it reads through this.
  std::optional<EpisodeCohort> own_rows_;
  std::optional<Encoder> encoder_;
  std::optional<TermSupport> support_;
  bool tests_terms_ = false;
  FitCache kept_by_model_;
};

}  // namespace pansurv
