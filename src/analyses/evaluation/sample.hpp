#pragma once

#include <optional>

#include "metrics/horizon.hpp"

namespace pansurv {

/// What one model says of one outcome, for every evaluated person. NaN leaves a person out.
struct OutcomePredictions {
  std::vector<double> ranking;               ///< the score, or on another scale than the model's a risk
  std::vector<std::vector<double>> risks;    ///< by horizon
  std::vector<std::vector<double>> cutoffs;  ///< by horizon and fold

  /// Leaves out those whom `other` leaves out, and says whether that changed anything.
  bool restrict_to(const OutcomePredictions& other);
};

/// The evaluated people as one subset sees them, with their follow-up for some outcomes.
class Followed {
 public:
  /// `folds` numbers the fit that scored each person, `strata` the parts of the folds whose scores compare,
  /// and `members` says who is in the subset; all must outlive this. With `death_competes`, a death that ends
  /// follow-up is told from censoring.
  Followed(FollowUp follow_up, TimeScale scale, std::span<const int> folds, std::span<const int> strata,
           const std::vector<bool>& members, double skip_years, bool death_competes);

  /// Both are by person, may be empty, and must outlive this. Someone with a weight of 0 is no member.
  void set_design(std::span<const double> sampling_weights, std::span<const int> censoring_groups) {
    weights_ = sampling_weights;
    censoring_groups_ = censoring_groups;
  }

  /// For a study with clusters: every person's resampling key.
  void set_clusters(std::span<const std::uint64_t> keys);

  /// As clusters_among counts the members'.
  double clusters() const { return clusters_; }
  std::span<const double> weights() const { return weights_; }
  const FollowUp& follow_up() const { return follow_up_; }
  std::span<const int> folds() const { return folds_; }
  std::span<const int> strata() const { return strata_; }
  bool skips_early_events() const { return skips_early_events_; }
  const Timeline& on_scale() const { return on_scale_; }

  /// The members at risk, on the scale of the evaluation.
  std::vector<Subject> ranked(Index outcome, const std::vector<double>& scores) const;
  /// The same on time since baseline, and with deaths.
  std::vector<Subject> since_baseline(Index outcome, const std::vector<double>& scores) const;
  /// On time since baseline.
  Tick tick_after(double years) const;
  /// Of subjects from since_baseline, whose scores are risks.
  HorizonSample at_horizon(std::span<const Subject> subjects, double years) const {
    return {subjects, tick_after(years), folds_, weights_, censoring_groups_};
  }

 private:
  const Timeline& baseline_timeline() const { return since_baseline_ ? *since_baseline_ : on_scale_; }
  std::vector<Subject> members_of(const Timeline& timeline, Index outcome,
                                  const std::vector<double>& scores) const;

  FollowUp follow_up_;
  std::span<const int> folds_;
  std::span<const int> strata_;
  std::span<const double> weights_;
  std::span<const int> censoring_groups_;
  const std::vector<bool>* members_;
  double clusters_ = infinity;
  bool skips_early_events_;
  bool death_competes_;
  Timeline on_scale_;
  std::optional<Timeline> since_baseline_;  ///< if that is not the scale
};

/// `groups` numbers each person's from 0.
std::vector<std::vector<Subject>> split_by_group(std::vector<Subject> subjects, std::span<const int> groups);

}  // namespace pansurv
