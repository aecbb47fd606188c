#include "analyses/risk/hazards.hpp"

#include <array>
#include <cmath>

#include "analyses/risk/piece_hazards.hpp"
#include "fitting/stratum_labels.hpp"

namespace pansurv {
namespace {

constexpr std::array<std::array<std::string_view, 2>, no_risk_kinds> no_risk_words{{
    {"", ""},
    {"not_scored", "the model does not score the person, by `where`, `requires` or a missing value"},
    {"not_at_risk", "the person has the disease already, or is outside its sex or registry"},
    {"other_sex", "nobody of the person's sex was at risk in training"},
    {"no_events", "the outcome has no events to estimate a hazard from"},
    {"too_few_cases", "the outcome has fewer training events than `min_cases`"},
    {"no_age", "the model is on the age scale, and the person has no age; set participants.age"},
    {"unseen_stratum", "training had nobody at risk in the person's stratum"},
    {"too_young", "the person is younger than anyone in training"},
    {"beyond_follow_up", "nobody in training was followed for so long, or up to that age"},
    {"overflow", "the person's hazard ratio is too large to compute; look for a mistyped value"},
    {"not_published", "the score was published for another horizon; its recalibrated model has this one"},
}};

}  // namespace

std::string_view name_of(DeathRule rule) {
  constexpr std::array<std::string_view, 4> words{"competes", "censors", "not declared", "nobody died"};
  return words.at(static_cast<std::size_t>(rule));
}

std::string_view name_of(SlopeSource source) {
  constexpr std::array<std::string_view, 10> words{
      "no events",  "as fitted",        "training and validation", "validation",
      "cross-fits", "similar outcomes", "constant score",          "as published",
      "new cohort", "too few cases"};
  return words.at(static_cast<std::size_t>(source));
}

std::string_view name_of(NoRisk reason) { return no_risk_words.at(static_cast<std::size_t>(reason))[0]; }
std::string_view explanation_of(NoRisk reason) {
  return no_risk_words.at(static_cast<std::size_t>(reason))[1];
}

Hazards::Hazards(const Archive& stored)
    : scale(stored.scalar<std::string>("time_scale") == "age" ? TimeScale::age : TimeScale::followup),
      strata(stored.get<std::string>("strata")),
      death_shares(stored.get<double>("death_share")),
      sexes(stored.get<std::uint8_t>("sexes")) {
  for (const double slope : stored.get<double>("slope")) rules.push_back({slope, SlopeSource::as_fitted});
  // The first release stored none of these.
  death_rule = stored.has("death/column") ? DeathRule::competes : DeathRule::censors;
  if (stored.has("slope_source")) {
    death_rule = static_cast<DeathRule>(stored.scalar<std::uint8_t>("death_rule"));
    published_horizon = stored.scalar<double>("published_horizon");
    const auto& limits = stored.get<double>("score_limits");
    for (std::size_t k = 0; k < rules.size(); ++k) {
      rules[k] = {rules[k].slope, static_cast<SlopeSource>(stored.get<std::uint8_t>("slope_source").at(k)),
                  limits.at(2 * k), limits.at(2 * k + 1)};
    }
  }
  if (stored.has("baseline/counts")) stratum_counts = stored.get<Index>("baseline/counts");
  in_pieces = stored.has("in_pieces") && stored.scalar<std::uint8_t>("in_pieces") != 0;
  const auto& first = stored.get<Index>("baseline/first");
  const auto& times = stored.get<double>("baseline/days");
  const auto& cumulative = stored.get<double>("baseline/cumulative_hazard");
  const auto& span = stored.get<double>("baseline/span");
  baselines.resize(rules.size());
  for (std::size_t b = 0; b + 1 < first.size(); ++b) {
    baselines.at(b / strata.size())
        .push_back({{times.begin() + first[b], times.begin() + first[b + 1]},
                    {cumulative.begin() + first[b], cumulative.begin() + first[b + 1]},
                    span.at(2 * b),
                    span.at(2 * b + 1)});
  }
}

Hazards Hazards::published(Index outcomes, double horizon, DeathRule death) {
  Hazards hazards;
  hazards.death_rule = death;
  hazards.published_horizon = horizon;
  hazards.strata = {""};
  hazards.baselines.assign(outcomes, std::vector<BaselineHazard>(1));
  hazards.rules.assign(outcomes, {1, SlopeSource::published});
  hazards.death_shares.resize(outcomes);
  hazards.sexes.assign(2 * outcomes, 1);
  return hazards;
}

Archive Hazards::archive() const {
  std::vector<Index> first{0};
  std::vector<double> times, cumulative, span, slopes, limits;
  for (const std::vector<BaselineHazard>& of_outcome : baselines) {
    for (const BaselineHazard& baseline : of_outcome) {
      times.insert(times.end(), baseline.times.begin(), baseline.times.end());
      cumulative.insert(cumulative.end(), baseline.cumulative.begin(), baseline.cumulative.end());
      span.insert(span.end(), {baseline.first_entry, baseline.last_exit});
      first.push_back(std::ssize(times));
    }
  }
  std::vector<std::uint8_t> sources;
  for (const ScoreRule& rule : rules) {
    slopes.push_back(rule.slope);
    sources.push_back(static_cast<std::uint8_t>(rule.source));
    limits.insert(limits.end(), {rule.low, rule.high});
  }
  Archive stored;
  stored.put_scalar("time_scale", std::string(name_of(scale)));
  stored.put_scalar("death_rule", static_cast<std::uint8_t>(death_rule));
  stored.put_scalar("published_horizon", published_horizon);
  stored.put_scalar("in_pieces", static_cast<std::uint8_t>(in_pieces));
  stored.put("strata", strata);
  if (!events.empty()) stored.put("events", events);
  stored.put("slope", slopes);
  stored.put("slope_source", sources);
  stored.put("score_limits", limits, {std::ssize(rules), 2});
  stored.put("death_share", death_shares);
  stored.put("sexes", sexes, {std::ssize(rules), 2});
  if (!stratum_counts.empty())
    stored.put("baseline/counts", stratum_counts, {std::ssize(rules), std::ssize(strata), 2});
  stored.put("baseline/first", std::move(first));
  stored.put("baseline/days", std::move(times));
  stored.put("baseline/cumulative_hazard", std::move(cumulative));
  stored.put("baseline/span", std::move(span), {std::ssize(rules), std::ssize(strata), 2});
  return stored;
}

std::vector<int> Hazards::strata_of(const std::vector<std::string>& labels) const {
  return places_among(strata, labels);
}

Hazards::People Hazards::prepare(const FollowUp& follow_up, std::span<const int> stratum,
                                 std::span<const double> death_scores) const {
  People people{follow_up.people(),
                {stratum.begin(), stratum.end()},
                {strata.size(), std::vector<int>()},
                {strata.size(), std::vector<Exposure>()},
                follow_up.male,
                follow_up.age,
                follow_up.entry};
  for (int i = 0; i < people.count; ++i) {
    if (stratum[i] < 0) continue;
    Exposure exposure;
    if (scale == TimeScale::age) exposure.origin = follow_up.age[i] * days_per_year;
    exposure.entry = exposure.origin + follow_up.entry[i];
    if (!death_scores.empty()) {
      exposure.death_ratio = std::exp(rules.back().log_ratio(death_scores[i]));
      exposure.death_at_entry = baselines.back()[stratum[i]].at(exposure.entry);
    }
    people.members[stratum[i]].push_back(i);
    people.exposures[stratum[i]].push_back(exposure);
  }
  return people;
}

bool Hazards::is_other_sex(double male, Index outcome) const {
  const std::uint8_t* const at_risk = &sexes[2 * outcome];
  return !std::isnan(male) && at_risk[male == 1] == 0 && at_risk[male != 1] != 0;
}

std::vector<std::vector<double>> Hazards::risks(const People& people, Index outcome, const double* scores,
                                                std::span<const double> horizons) const {
  std::vector<std::vector<double>> risks(horizons.size(), std::vector<double>(people.count, not_a_number));
  if (published_horizon > 0) {
    for (std::size_t h = 0; h < horizons.size(); ++h) {
      for (Index i = 0; i < people.count && horizons[h] == published_horizon; ++i)
        risks[h][i] = -std::expm1(-std::exp(scores[i]));
    }
    return risks;
  }
  const ScoreRule& rule = rules[outcome];
  const double death_share = death_shares[outcome];
  if (in_pieces) {
    risks = people.pieces->risks(outcome, horizons, people.entry, death_share);
    for (std::size_t h = 0; h < horizons.size(); ++h) {
      for (Index i = 0; i < people.count; ++i) {
        if (why_no_risk(people, i, outcome, horizons[h]) != NoRisk::overflow) risks[h][i] = not_a_number;
      }
    }
    return risks;
  }
  for (std::size_t s = 0; s < strata.size(); ++s) {
    const std::vector<int>& members = people.members[s];
    if (members.empty()) continue;
    std::vector<Exposure> exposures = people.exposures[s];
    for (std::size_t m = 0; m < members.size(); ++m) {
      const bool other_sex = is_other_sex(people.male[members[m]], outcome);
      exposures[m].ratio = other_sex ? not_a_number : std::exp(rule.log_ratio(scores[members[m]]));
      exposures[m].death_ratio *= death_share;
    }
    const AbsoluteRisk risk(baselines[outcome][s], death_share > 0 ? &baselines.back()[s] : nullptr);
    for (std::size_t h = 0; h < horizons.size(); ++h) {
      const double days = horizons[h] * days_per_year;
      const std::vector<double> found = risk(exposures, days, horizon_slack * days);
      for (std::size_t m = 0; m < members.size(); ++m) risks[h][members[m]] = found[m];
    }
  }
  return risks;
}

NoRisk Hazards::why_no_risk(const People& people, Index person, Index outcome, double horizon) const {
  using enum NoRisk;
  if (published_horizon > 0) return horizon == published_horizon ? not_scored : not_published;
  if (std::isnan(rules[outcome].slope))
    return rules[outcome].source == SlopeSource::too_few_cases ? too_few_cases : no_events;
  if (is_other_sex(people.male[person], outcome)) return other_sex;
  const int stratum = people.stratum[person];
  if (stratum < 0 || !(baselines[outcome][stratum].last_exit > 0)) return unseen_stratum;
  const double origin = scale == TimeScale::age ? people.age[person] * days_per_year : 0;
  if (std::isnan(origin)) return no_age;
  const BaselineHazard& baseline = baselines[outcome][stratum];
  const double days = horizon * days_per_year;
  if (origin + people.entry[person] + horizon_slack * days < baseline.first_entry) return too_young;
  const double last_exit = std::min(
      baseline.last_exit, death_shares[outcome] > 0 ? baselines.back()[stratum].last_exit : infinity);
  return origin + days - horizon_slack * days > last_exit ? beyond_follow_up : overflow;
}

}  // namespace pansurv
