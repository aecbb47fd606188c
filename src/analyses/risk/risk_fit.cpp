#include "analyses/risk/risk_fit.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "analyses/evaluation/study_design.hpp"
#include "core/timing.hpp"
#include "fitting/selection.hpp"
#include "fitting/stratum_labels.hpp"
#include "fitting/workspace.hpp"
#include "survival/kaplan_meier.hpp"

namespace pansurv {
namespace {

std::vector<double> weights_in(const RiskProblem& problem, std::span<const Index> rows) {
  std::vector<double> weights(rows.size(), 1);
  if (problem.weights.empty()) return weights;
  problem.comm.agree([&] {
    const Index column = problem.cohort.outline().column_named(problem.weights, "weights");
    problem.cohort.read_columns(rows, {&column, 1}, weights.data());
  });
  // The fit has checked the weights of its training people only.
  std::ranges::replace_if(
      weights, [](double weight) { return !(weight > 0 && weight < infinity); }, 0);
  return weights;
}

/// For Fine and Gray's risk set at each time: the hazard ratios of those who died before it, each times the
/// chance that they would still be followed. `dead` are this rank's, with their log hazard ratios.
/// Collective.
std::function<double(Tick)> ratios_of_the_dead(const Communicator& comm, const RiskSample& sample,
                                               Index outcome, std::vector<Subject> dead,
                                               const std::vector<double>& weights) {
  std::vector<Subject> subjects = subjects_at_risk(sample.timeline, outcome);
  mark_deaths(subjects, sample.follow_up, sample.timeline);
  std::vector<double> of_subjects;
  of_subjects.reserve(subjects.size());
  for (const Subject& s : subjects) of_subjects.push_back(weights[s.person]);
  KaplanMeier censoring(comm, subjects, of_subjects, Ending::censored);
  for (Subject& s : dead) {
    const double followed = censoring.just_before(s.exit);
    s.score = followed > 0 ? weights[s.person] * std::exp(s.score) / followed : 0;
  }
  dead = comm.gather_all(dead);
  std::ranges::stable_sort(dead, {}, &Subject::exit);
  for (std::size_t i = 1; i < dead.size(); ++i) dead[i].score += dead[i - 1].score;
  return [censoring = std::move(censoring), dead = std::move(dead)](Tick time) {
    const auto end = std::ranges::lower_bound(dead, time, {}, &Subject::exit);
    return end == dead.begin() ? 0 : end[-1].score * censoring.just_before(time);
  };
}

/// Deaths, and the number that the model of death expects, while some people are followed.
struct DeathsSeen {
  double observed = 0;
  double expected = 0;

  void add(const DeathsSeen& other, double sign = 1) {
    observed += sign * other.observed;
    expected += sign * other.expected;
  }
};

/// A model of death covers everyone, also after a diagnosis. What competes with a disease is death without
/// it, which is rarer if the disease kills. Observed over expected deaths while at risk for it makes up for
/// that.
std::vector<double> death_shares(const RiskProblem& problem, const Timeline& timeline,
                                 std::span<const int> strata, const std::vector<BaselineHazard>& baselines,
                                 const std::vector<double>& log_ratios, const std::vector<double>& weights) {
  std::vector<Tick> died_at(timeline.people(), std::numeric_limits<Tick>::max());
  for (const Timeline::Exception& e : timeline.exceptions[problem.death]) {
    if (e.event) died_at[e.person] = e.exit;
  }
  const auto seen_until = [&](int person, Tick exit, bool diagnosed) -> DeathsSeen {
    if (exit <= timeline.entry[person] || std::isnan(log_ratios[person])) return {};
    const auto hazard = [&](Tick tick) {
      return baselines[strata[person]].at(static_cast<double>(tick % timeline.ticks_per_stratum) *
                                          timeline.days_per_tick);
    };
    return {died_at[person] <= exit && !diagnosed ? weights[person] : 0.0,
            weights[person] * std::exp(log_ratios[person]) * (hazard(exit) - hazard(timeline.entry[person]))};
  };
  // For each class of outcomes: every person's deaths up to their usual exit, and the total.
  std::map<int, std::pair<std::vector<DeathsSeen>, DeathsSeen>> usual;
  std::vector<double> sums;
  for (Index k = 0; k < timeline.outcomes(); ++k) {
    auto& [of_person, total] = usual[timeline.exit_class[k]];
    for (auto i = static_cast<int>(of_person.size()); i < timeline.people(); ++i) {
      total.add(of_person.emplace_back(seen_until(i, timeline.usual_exits(k)[i], false)));
    }
    DeathsSeen seen = total;
    for (const Timeline::Exception& e : timeline.exceptions[k]) {
      seen.add(of_person[e.person], -1);
      seen.add(seen_until(e.person, e.exit, e.event && k != problem.death));
    }
    sums.insert(sums.end(), {seen.observed, seen.expected});
  }
  problem.comm.sum(sums);
  const auto rate = [&](Index k) { return sums[2 * k] > 0 ? sums[2 * k] / sums[2 * k + 1] : 0; };
  std::vector<double> shares(problem.outcomes);
  for (Index k = 0; k < problem.outcomes; ++k)
    shares[k] = k == problem.death ? 0 : rate(k) / rate(problem.death);
  return shares;
}

}  // namespace

void add_sampling_weights(const Workspace& workspace, Fingerprint& fingerprint) {
  const Cohort& cohort = workspace.cohort;
  if (const std::string weights = sampling_weights_column(workspace.study); !weights.empty())
    fingerprint.add(cohort.columns()[cohort.outline().column_named(weights, "weights")].checksum);
}

std::vector<Index> evenly_thinned(const std::vector<Index>& all, Index most) {
  const Index count = std::min(std::ssize(all), most);
  std::vector<Index> some(count);
  for (Index i = 0; i < count; ++i) some[i] = all[(2 * i + 1) * std::ssize(all) / (2 * count)];
  return some;
}

Rows merged_rows(const Rows& some, const Rows& others) {
  Rows all;
  std::ranges::merge(some, others, std::back_inserter(all));
  return all;
}

FollowUp follow_up_of(const Cohort& cohort, std::span<const Index> rows, std::span<const Index> outcomes) {
  std::vector<Index> known;
  std::vector<int> places;
  for (int k = 0; k < std::ssize(outcomes); ++k) {
    if (outcomes[k] < 0) continue;
    known.push_back(outcomes[k]);
    places.push_back(k);
  }
  FollowUp follow_up = cohort.follow_up(rows, known);
  if (known.size() == outcomes.size()) return follow_up;
  std::vector<int> classes(outcomes.size(), add_empty_class(follow_up));
  for (std::size_t k = 0; k < places.size(); ++k) classes[places[k]] = follow_up.exit_class[k];
  follow_up.exit_class = std::move(classes);
  for (Record& record : follow_up.records) record.outcome = places[record.outcome];
  return follow_up;
}

RiskSample::RiskSample(const RiskProblem& problem, const Rows& all_rows, std::span<const Index> outcomes)
    : rows(share_of(problem.comm, all_rows)),
      weights(weights_in(problem, rows)),
      timeline(lay_out(problem, outcomes)) {}

Timeline RiskSample::lay_out(const RiskProblem& problem, std::span<const Index> outcomes) {
  std::vector<std::string> labels;
  problem.comm.agree([&] {
    follow_up = follow_up_of(problem.cohort, rows, outcomes);
    labels = stratum_labels(problem.cohort, rows, problem.strata);
  });
  stratum_names = distinct_labels(problem.comm, labels);
  strata = places_among(stratum_names, labels);
  return {problem.comm, follow_up, problem.time.scale, strata};
}

Hazards fit_hazards(const RiskProblem& problem, std::vector<ScoreRule> rules, const Rows& training,
                    const Rows& validation) {
  const Timed timed(Activity::metrics);
  const Communicator& comm = problem.comm;
  const Index followed = std::ssize(problem.followed);
  std::vector<bool> adjusted;
  for (const ScoreRule& rule : rules)
    adjusted.push_back(rule.source != SlopeSource::as_fitted && !std::isnan(rule.slope));
  const Rows rows = std::ranges::count(adjusted, true) > 0 ? merged_rows(training, validation) : training;
  const RiskSample sample(problem, rows, problem.followed);
  const Timeline& timeline = sample.timeline;
  std::vector<double> training_weights = sample.weights;
  for (std::size_t i = 0; i < sample.rows.size(); ++i) {
    if (std::ranges::binary_search(validation, sample.rows[i])) training_weights[i] = 0;
  }
  const auto weights_for = [&](Index k) -> const std::vector<double>& {
    return adjusted[k] ? sample.weights : training_weights;
  };

  Hazards hazards;
  hazards.scale = problem.time.scale;
  hazards.death_rule = problem.death_rule;
  hazards.in_pieces = problem.pieces != nullptr;
  hazards.strata = sample.stratum_names;
  for (const OutcomeCounts& counts : count_outcomes(comm, sample.follow_up))
    hazards.events.push_back(counts.events);
  BaselineEstimator estimator(comm, timeline, problem.subdistribution ? Ties::breslow : problem.time.ties,
                              static_cast<int>(hazards.strata.size()), adjusted);
  std::vector<double> death_log_ratios;
  std::vector<std::vector<Subject>> dead(followed);
  std::vector<int> sexes(2 * followed);
  const Index strata = std::ssize(hazards.strata);
  hazards.stratum_counts.resize(2 * followed * strata);
  comm.agree([&] {
    for_blocks(timeline.people(), 8 * Scorer::block_rows, [&](Range block) {
      Matrix<double> log_ratios = problem.score(sample.rows.subspan(block.begin, block.size()));
      for (Index i = 0; i < block.size(); ++i) {
        for (Index k = 0; k < followed; ++k) log_ratios(i, k) = rules[k].log_ratio(log_ratios(i, k));
        if (problem.death >= 0) death_log_ratios.push_back(log_ratios(i, problem.death));
      }
      for (Index k = 0; k < followed; ++k) {
        std::vector<Subject> subjects = subjects_of(timeline, k, block, log_ratios.data() + k, followed);
        estimator.add(k, subjects, weights_for(k));
        for (std::size_t n = 0; strata > 1 && n < subjects.size(); ++n) {
          const Subject& s = subjects[n];
          if (weights_for(k)[s.person] == 0) continue;
          Index* const counts = &hazards.stratum_counts[2 * (k * strata + sample.strata[s.person])];
          ++counts[0];
          counts[1] += s.ending == Ending::event ? 1 : 0;
        }
        for (const int male : {0, 1}) {
          if (sexes[2 * k + male] != 0) continue;
          sexes[2 * k + male] = std::ranges::any_of(
              subjects, [&](const Subject& s) { return sample.follow_up.male[s.person] == male; });
        }
        if (!problem.subdistribution) continue;
        mark_deaths(subjects, sample.follow_up, timeline);
        std::ranges::copy_if(subjects, std::back_inserter(dead[k]),
                             [](const Subject& s) { return s.ending == Ending::death; });
      }
    });
  });
  comm.max(sexes.data(), std::ssize(sexes));
  comm.sum(hazards.stratum_counts);
  hazards.sexes.assign(sexes.begin(), sexes.end());
  for (Index k = 0; k < followed; ++k) {
    std::vector<BaselineHazard>& baselines = hazards.baselines.emplace_back(estimator.finish(
        k, problem.subdistribution ? ratios_of_the_dead(comm, sample, k, std::move(dead[k]), weights_for(k))
                                   : nullptr));
    if (!std::isnan(rules[k].slope) &&
        std::ranges::all_of(baselines, [](const BaselineHazard& b) { return b.times.empty(); }))
      rules[k] = {};
    // A wash-out is no gap in the data: a risk from baseline starts where it ends.
    for (BaselineHazard& baseline : baselines)
      baseline.first_entry = hazards.scale == TimeScale::age ? baseline.first_entry : 0;
  }
  hazards.rules = std::move(rules);

  const bool competes = problem.death >= 0 && !std::isnan(hazards.rules[problem.death].slope);
  if (problem.death >= 0 && !competes) hazards.death_rule = DeathRule::nobody_died;
  hazards.death_shares =
      competes ? death_shares(problem, timeline, sample.strata, hazards.baselines[problem.death],
                              death_log_ratios, sample.weights)
               : std::vector<double>(problem.outcomes);
  const Index kept = problem.outcomes + Index{competes};
  const auto keep = [&](auto& values, Index width) {
    values.resize(kept * width);
    if (competes && problem.death < problem.outcomes) {
      std::copy_n(values.begin() + problem.death * width, width, values.end() - width);
    }
  };
  keep(hazards.baselines, 1);
  keep(hazards.rules, 1);
  keep(hazards.sexes, 2);
  keep(hazards.stratum_counts, strata > 1 ? 2 * strata : 0);
  return hazards;
}

}  // namespace pansurv
