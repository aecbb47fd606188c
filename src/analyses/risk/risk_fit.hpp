#pragma once

#include <functional>

#include "analyses/risk/hazards.hpp"
#include "models/model.hpp"
#include "plan/evaluate_options.hpp"

namespace pansurv {

class PieceHazards;
struct Workspace;

/// Gives [rows, outcomes]. Not collective.
using ScoreRows = std::function<Matrix<double>(std::span<const Index> rows)>;

/// One fit of a model, as absolute risk sees it.
struct RiskProblem {
  const Communicator& comm;
  const Cohort& cohort;
  TimeOptions time;
  std::vector<std::string> strata;  ///< columns
  /// The cohort's numbers of the outcomes that samples are followed for: the model's, and then death if its
  /// hazard is needed and it is not among them.
  std::vector<Index> followed;
  Index outcomes;       ///< of the model
  Index death;          ///< its place in `followed`, or -1 if no hazard of death is needed
  ScoreRows score;      ///< of `followed`
  std::string weights;  ///< the column of sampling weights, if any
  DeathRule death_rule = DeathRule::censors;
  /// The scores are log ratios of Fine and Gray's hazard, which allows for death by itself.
  bool subdistribution = false;
  const PieceHazards* pieces = nullptr;  ///< if the model has hazards of its own
};

/// This rank's share of some people, on the time axis of a problem.
struct RiskSample {
  /// `all_rows` must outlive this, and `outcomes` are the cohort's. Collective.
  RiskSample(const RiskProblem& problem, const Rows& all_rows, std::span<const Index> outcomes);

  std::span<const Index> rows;
  FollowUp follow_up;
  std::vector<double> weights;
  std::vector<std::string> stratum_names;  ///< of all ranks, ascending
  std::vector<int> strata;
  Timeline timeline;

 private:
  /// Also fills in `follow_up`, `stratum_names` and `strata`.
  Timeline lay_out(const RiskProblem& problem, std::span<const Index> outcomes);
};

/// Baseline hazards for scores that `rules`, one for each of problem.followed, turn into log hazard ratios.
/// They come from both sets of people, except that a regression which is taken as fitted keeps the baseline
/// of its own training people. Collective.
Hazards fit_hazards(const RiskProblem& problem, std::vector<ScoreRule> rules, const Rows& training,
                    const Rows& validation);

/// Makes a fingerprint depend on the values of the study's sampling weights, if it has any.
void add_sampling_weights(const Workspace& workspace, Fingerprint& fingerprint);

/// As Cohort::follow_up, but an outcome of -1 is one for which nobody is followed. Not collective.
FollowUp follow_up_of(const Cohort& cohort, std::span<const Index> rows, std::span<const Index> outcomes);
/// All of them, or `most` at even steps.
std::vector<Index> evenly_thinned(const std::vector<Index>& all, Index most);
Rows merged_rows(const Rows& some, const Rows& others);

}  // namespace pansurv
