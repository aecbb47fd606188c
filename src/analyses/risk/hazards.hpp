#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>

#include "cohort/cohort.hpp"
#include "survival/absolute_risk.hpp"

namespace pansurv {

class PieceRisks;

/// The data may fall short of a person's span by this share of the horizon, at either end. Five years of
/// follow-up are often recorded as 1,826 or 1,825 days, and are 1,826.25 here.
inline constexpr double horizon_slack = 0.01;

// Risk files store the numbers of these enumerations, so add to their ends.

/// What death does to a fit's risks.
enum class DeathRule : std::uint8_t { competes, censors, undeclared, nobody_died };

/// Where the slope of an outcome's score comes from.
enum class SlopeSource : std::uint8_t {
  none,              ///< the outcome has no risks
  as_fitted,         ///< a regression with ample events keeps its slope of 1
  everyone,          ///< the training and validation people, for scores that cannot have overfitted
  validation,        ///< the validation people, pooled with other outcomes
  cross_fits,        ///< training people scored by fits that left them out, pooled with other outcomes
  similar_outcomes,  ///< other outcomes alone
  constant_score,    ///< no feature was kept, so everyone has the same hazard
  published,         ///< the score is a risk already
  recalibrated,      ///< the people of a new cohort
  too_few_cases,     ///< `min_cases` closed the outcome
};

/// Why a risk is NaN.
enum class NoRisk : std::uint8_t {
  has_risk,
  not_scored,
  not_at_risk,
  other_sex,
  no_events,
  too_few_cases,
  no_age,
  unseen_stratum,
  too_young,
  beyond_follow_up,
  overflow,
  not_published,
};
inline constexpr Index no_risk_kinds = static_cast<Index>(NoRisk::not_published) + 1;

/// The word for tables and datasets.
std::string_view name_of(DeathRule rule);
std::string_view name_of(SlopeSource source);
std::string_view name_of(NoRisk reason);
/// Completes "the risk is NaN because".
std::string_view explanation_of(NoRisk reason);

/// How one outcome's score becomes a log hazard ratio.
struct ScoreRule {
  double slope = not_a_number;  ///< NaN for an outcome without risks
  SlopeSource source = SlopeSource::none;
  /// Scores beyond these count as these.
  double low = -infinity;
  double high = infinity;

  /// At a slope of 0 the score does not matter, and may be NaN.
  double log_ratio(double score) const { return slope == 0 ? 0 : slope * std::clamp(score, low, high); }
};

/// What turns one fit's scores into absolute risks. When its risks need a hazard of death, that is one more
/// outcome at the end.
struct Hazards {
  /// Some people, grouped by stratum, with what their risks of all outcomes share.
  struct People {
    Index count = 0;
    std::vector<int> stratum;               ///< -1 for one that training lacked
    std::vector<std::vector<int>> members;  ///< by stratum
    std::vector<std::vector<Exposure>> exposures;
    std::vector<double> male, age, entry;
    std::shared_ptr<const PieceRisks> pieces{};  ///< the caller sets it if the hazards are `in_pieces`
  };

  Hazards() = default;
  explicit Hazards(const Archive& stored);
  /// For scores that are log(-log(1 - r)), where r is the risk by `horizon` years.
  static Hazards published(Index outcomes, double horizon, DeathRule death);
  Archive archive() const;

  Index outcomes() const { return std::ssize(death_shares); }
  bool has_hazard_of_death() const { return std::ssize(baselines) > outcomes(); }
  /// Each label's number, or -1.
  std::vector<int> strata_of(const std::vector<std::string>& labels) const;

  /// `death_scores` is empty without a hazard of death.
  People prepare(const FollowUp& follow_up, std::span<const int> stratum,
                 std::span<const double> death_scores) const;
  /// [horizon][person], from scores[person].
  std::vector<std::vector<double>> risks(const People& people, Index outcome, const double* scores,
                                         std::span<const double> horizons) const;
  /// For a person who is scored and at risk, and to whom risks() gave NaN.
  NoRisk why_no_risk(const People& people, Index person, Index outcome, double horizon) const;

  TimeScale scale = TimeScale::followup;
  DeathRule death_rule = DeathRule::censors;
  double published_horizon = 0;  ///< 0 unless the scores are risks already
  /// The model gives each person hazards of their own. The baselines only say who has a risk.
  bool in_pieces = false;
  std::vector<std::string> strata;                     ///< ascending labels
  std::vector<std::vector<BaselineHazard>> baselines;  ///< [outcome][stratum]
  std::vector<ScoreRule> rules;
  /// The hazard of death among those still at risk for an outcome, as a share of everyone's.
  std::vector<double> death_shares;
  /// The events that the hazards rest on, for the model's outcomes and then any other outcome of death.
  std::vector<Index> events;
  /// [outcome, stratum, 2]: the people at risk, and their events. Empty with one stratum, and in the files of
  /// the first release.
  std::vector<Index> stratum_counts;
  /// [outcome, sex]: whether any woman, and any man, was at risk.
  std::vector<std::uint8_t> sexes;

 private:
  bool is_other_sex(double male, Index outcome) const;
};

}  // namespace pansurv
