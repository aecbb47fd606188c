#include "analyses/evaluation/measures.hpp"

#include <cmath>

#include "metrics/horizon.hpp"
#include "metrics/uno.hpp"

namespace pansurv {
namespace {

/// The scores at a horizon that are single numbers.
struct HorizonMeasure {
  const char* name;
  double (*value)(const HorizonScores&, std::span<const double> thresholds);
  enum class Kind { ranking, cutoff, absolute } kind;
  IntervalKind interval;
  bool is_learnt = true;
};

constexpr auto horizon_measures = [] {
  using enum HorizonMeasure::Kind;
  using enum IntervalKind;
  using S = const HorizonScores&;
  using T = std::span<const double>;
  return std::to_array<HorizonMeasure>({
      {"auc_at_horizon", [](S s, T) { return s.auc; }, ranking, concordance},
      {"sensitivity", [](S s, T) { return s.sensitivity; }, cutoff, proportion},
      {"specificity", [](S s, T) { return s.specificity; }, cutoff, proportion},
      {"youden", [](S s, T) { return s.sensitivity + s.specificity - 1; }, cutoff, of_events},
      {"observed_risk", [](S s, T) { return s.observed; }, absolute, proportion, false},
      {"expected_risk", [](S s, T) { return s.expected; }, absolute, of_everyone, false},
      {"observed_expected", [](S s, T) { return s.observed / s.expected; }, absolute, positive, false},
      {"brier", [](S s, T) { return s.brier; }, absolute, positive, false},
      {"scaled_brier", [](S s, T) { return 1 - s.brier / (s.observed * (1 - s.observed)); }, absolute,
       of_events},
      {"calibration_slope", [](S s, T) { return s.calibration_slope; }, absolute, of_events},
      {"net_benefit_area", [](S s, T thresholds) { return s.standardised_area(thresholds); }, absolute,
       of_events},
  });
}();

/// Puts each year of age and each sex on its own stretch of the time axis, so that no pair spans two.
/// An unknown age or sex is a group of its own.
std::vector<Subject> apart_by_age_and_sex(std::vector<Subject> subjects, const Followed& people) {
  const FollowUp& f = people.follow_up();
  for (Subject& s : subjects) {
    const double age = f.age[s.person], male = f.male[s.person];
    const auto group =
        static_cast<Tick>((age >= 0 ? std::floor(std::min(age, 1e3)) + 1 : 0) * 3 + (male >= 0 ? male : 2));
    s.entry += group * people.on_scale().ticks_per_stratum;
    s.exit += group * people.on_scale().ticks_per_stratum;
  }
  return subjects;
}

/// With all events at one time and everyone else after it, C is the AUC of ever having the event.
std::vector<Subject> ever_or_never(std::vector<Subject> subjects) {
  for (Subject& s : subjects) std::tie(s.entry, s.exit) = std::pair(0, 1);
  return subjects;
}

class Measurer {
 public:
  Measurer(const Communicator& group, Bootstrap& bootstrap, const Followed& people)
      : group_(group), bootstrap_(bootstrap), people_(people) {}

  /// Harrell's C, or with a time limit Uno's. Pairs stay within `groups`.
  Estimate concordance(std::vector<Subject> subjects, std::span<const int> groups,
                       std::optional<Tick> limit = {}, PairCounts* counted = nullptr) {
    const Index events = std::ranges::count_if(
        subjects, [&](const Subject& s) { return s.ending == Ending::event && (!limit || s.exit < *limit); });
    if (events == 0) return undefined(subjects.empty() ? Reason::nobody : Reason::no_events);
    std::vector<Concordance> parts;
    std::vector<UnoWeights> uno;
    for (const std::vector<Subject>& part : split_by_group(std::move(subjects), groups)) {
      if (count_events(part) == 0) continue;
      parts.emplace_back(part);
      if (limit) uno.emplace_back(part, parts.back());
    }
    const std::vector<Draws> sums = bootstrap_.run(group_, 3, [&](DrawWeights copies, std::span<Lanes> out) {
      const DrawWeights weights = copies.sampled_with(people_.weights());
      for (std::size_t f = 0; f < parts.size(); ++f) {
        const auto counts =
            limit ? parts[f].count(weights, uno[f](weights, *limit).data()) : parts[f].count(weights);
        for (int l = 0; l < lanes; ++l) {
          out[0][l] += counts[l].concordant;
          out[1][l] += counts[l].discordant;
          out[2][l] += counts[l].tied;
        }
      }
    });
    const auto pairs = [&](std::size_t d) { return PairCounts{sums[0][d], sums[1][d], sums[2][d]}; };
    if (counted != nullptr) *counted = pairs(0);
    Estimate estimate{Draws(sums[0].size()), events, Reason::no_pairs};
    for (std::size_t d = 0; d < estimate.draws.size(); ++d) estimate.draws[d] = pairs(d).c_index();
    return estimate;
  }

  void add_horizon(const std::vector<Subject>& subjects, double years, std::span<const double> cutoffs,
                   std::span<const double> thresholds, Measures& measures) {
    HorizonSample sample = people_.at_horizon(subjects, years);
    measures.horizon_people.push_back(std::ssize(sample.people()));
    measures.horizon_cases.push_back(sample.cases());
    const Reason obstacle = subjects.empty()            ? Reason::nobody
                            : !sample.reaches_horizon() ? Reason::past_follow_up
                            : sample.cases() == 0       ? Reason::no_events_by_horizon
                                                        : Reason::none;
    std::vector<Draws> draws;
    if (obstacle == Reason::none) {
      sample.fit_calibration_slope();
      draws = resample_horizon(sample, cutoffs, thresholds);
    }
    std::size_t next = 0;
    const auto add = [&](const HorizonMeasure& measure) {
      const HorizonMeasure::Kind kind = measure.kind;
      Reason reason = obstacle;
      if (kind == HorizonMeasure::Kind::absolute && people_.skips_early_events())
        reason = Reason::early_events_skipped;
      const Reason otherwise = sample.controls() == 0                 ? Reason::no_controls
                               : kind == HorizonMeasure::Kind::cutoff ? Reason::no_cutoff
                                                                      : Reason::not_estimable;
      measures.named[measure.name].estimates.push_back(
          reason == Reason::none ? Estimate{std::move(draws[next]), sample.cases(), otherwise,
                                            measure.interval, measure.is_learnt}
                                 : undefined(reason));
      ++next;
    };
    for (const HorizonMeasure& measure : horizon_measures) add(measure);
    for (std::size_t t = 0; t < thresholds.size(); ++t) {
      add({"net_benefit", nullptr, HorizonMeasure::Kind::absolute, IntervalKind::of_events});
      add({"standardised_net_benefit", nullptr, HorizonMeasure::Kind::absolute, IntervalKind::of_events});
    }
  }

  Estimate undefined(Reason reason) const {
    return {Draws(bootstrap_.resamples() + 1, not_a_number), 0, reason};
  }

 private:
  /// Each of horizon_measures, and then for each threshold the plain and the standardised net benefit.
  std::vector<Draws> resample_horizon(const HorizonSample& sample, std::span<const double> cutoffs,
                                      std::span<const double> thresholds) {
    const Index statistics = std::ssize(horizon_measures) + 2 * std::ssize(thresholds);
    return bootstrap_.run(group_, statistics, [&](DrawWeights weights, std::span<Lanes> out) {
      const std::vector<HorizonScores> scores = sample.scores(weights, cutoffs, thresholds);
      for (int l = 0; l < lanes; ++l) {
        std::size_t next = 0;
        for (const HorizonMeasure& measure : horizon_measures)
          out[next++][l] = measure.value(scores[l], thresholds);
        for (const double benefit : scores[l].net_benefit) {
          out[next++][l] = benefit;
          out[next++][l] = benefit / scores[l].observed;
        }
      }
    });
  }

  const Communicator& group_;
  Bootstrap& bootstrap_;
  const Followed& people_;
};

void record_measure(const std::string& name, Measure measure, Widening widening, int min_events,
                    Findings& findings) {
  std::vector<double> values, errors, intervals;
  std::vector<std::uint8_t> reasons;
  for (Estimate& estimate : measure.estimates) {
    // One kind of NaN, since its sign would otherwise follow the order of the arithmetic.
    std::ranges::replace_if(
        estimate.draws, [](double draw) { return !std::isfinite(draw); }, not_a_number);
    const std::span<const double> resampled = std::span(estimate.draws).subspan(1);
    double error = resampled_error(resampled) * widening.of(estimate);
    const Reason reason = std::isnan(estimate.draws[0])  ? estimate.if_undefined
                          : estimate.events < min_events ? Reason::few_events
                          : resampled.size() < 2         ? Reason::no_resamples
                          : std::isnan(error)            ? Reason::unstable
                                                         : Reason::none;
    std::array<double, 2> interval{not_a_number, not_a_number};
    if (reason == Reason::none)
      interval = interval_of(estimate.kind, estimate.draws[0], error, estimate.events);
    errors.push_back(reason == Reason::none ? error : not_a_number);
    values.push_back(estimate.draws[0]);
    intervals.insert(intervals.end(), interval.begin(), interval.end());
    reasons.push_back(static_cast<std::uint8_t>(reason));
  }
  findings.add(name, values, measure.shape);
  findings.add(name + "_error", errors, measure.shape);
  findings.add(name + "_reason", reasons, measure.shape);
  measure.shape.push_back(2);
  findings.add(name + "_interval", intervals, measure.shape);
}

}  // namespace

Measures measure_outcome(const Communicator& group, Bootstrap& bootstrap, const EvaluateOptions& options,
                         const Followed& people, Index outcome, const OutcomePredictions& predictions) {
  constexpr Tick no_limit = std::numeric_limits<Tick>::max();
  Measurer measurer(group, bootstrap, people);
  Measures measures;
  measures.widening.for_clusters = widening_of_resamples(people.clusters());
  const auto add = [&](const char* name, Estimate estimate) {
    measures.named[name].estimates.push_back(std::move(estimate));
  };
  const Index horizons = options.wants(Statistic::horizons) ? std::ssize(options.horizons) : 0;
  for (Index h = 0; h < horizons; ++h) {
    std::vector<Subject> subjects = people.since_baseline(outcome, predictions.risks[h]);
    const Tick horizon = people.tick_after(options.horizons[h]);
    measurer.add_horizon(subjects, options.horizons[h], predictions.cutoffs[h], options.thresholds, measures);
    if (options.wants(Statistic::uno))
      add("uno_c_at_horizon", measurer.concordance(std::move(subjects), people.folds(), horizon));
  }
  for (auto& [name, measure] : measures.named) {
    measure.shape = {horizons};
    if (name.ends_with("net_benefit")) measure.shape.push_back(std::ssize(options.thresholds));
  }

  const std::vector<Subject> ranked = people.ranked(outcome, predictions.ranking);
  measures.people = std::ssize(ranked);
  add("c_index", measurer.concordance(ranked, people.strata(), {}, &measures.pairs));
  if (options.wants(Statistic::uno)) add("uno_c", measurer.concordance(ranked, people.strata(), no_limit));
  if (options.wants(Statistic::auc)) add("auc", measurer.concordance(ever_or_never(ranked), people.strata()));
  if (options.wants(Statistic::within_age_sex)) {
    const FollowUp& f = people.follow_up();
    const auto known = [](double value) { return !std::isnan(value); };
    add("c_within_age_sex", std::ranges::any_of(f.age, known) || std::ranges::any_of(f.male, known)
                                ? measurer.concordance(apart_by_age_and_sex(ranked, people), people.strata())
                                : measurer.undefined(Reason::no_age_or_sex));
  }
  return measures;
}

PairCounts count_pairs(const Followed& people, Index outcome, const std::vector<double>& scores) {
  PairCounts pairs;
  for (const std::vector<Subject>& part : split_by_group(people.ranked(outcome, scores), people.strata())) {
    pairs += Concordance(part).count(people.weights());
  }
  return pairs;
}

void record_measures(const Measures& measures, int min_events, Findings& findings) {
  for (const auto& [name, measure] : measures.named)
    record_measure(name, measure, measures.widening, min_events, findings);
}

void record_counts(const Measures& measures, Findings& findings) {
  findings.add("people", measures.people);
  findings.add("events", measures.named.at("c_index").estimates[0].events);
  findings.add("pairs",
               std::vector{measures.pairs.concordant, measures.pairs.discordant, measures.pairs.tied}, {3});
  if (measures.horizon_people.empty()) return;
  findings.add("horizon_people", measures.horizon_people, {std::ssize(measures.horizon_people)});
  findings.add("horizon_events", measures.horizon_cases, {std::ssize(measures.horizon_cases)});
}

Measures differences_between(const Measures& own, const Measures& reference) {
  Measures differences;
  differences.widening.for_clusters = own.widening.for_clusters;
  for (auto [name, measure] : own.named) {
    for (std::size_t e = 0; e < measure.estimates.size(); ++e) {
      Estimate& mine = measure.estimates[e];
      const Estimate& theirs = reference.named.at(name).estimates[e];
      std::ranges::transform(mine.draws, theirs.draws, mine.draws.begin(), std::minus());
      if (mine.if_undefined == Reason::nobody) mine.if_undefined = Reason::not_in_reference;
      if (mine.kind != IntervalKind::of_everyone) mine.kind = IntervalKind::of_events;
      // The noise of the Brier scores themselves, which is that of the number of cases, cancels.
      mine.is_learnt = mine.is_learnt || name == "brier";
    }
    differences.named.emplace(name + "_difference", std::move(measure));
  }
  return differences;
}

void allow_for_folds(Measures& measures, double terms) {
  if (terms == 0) return;
  const bool is_difference = !measures.named.contains("c_index");
  const Draws& c = measures.named.at(is_difference ? "c_index_difference" : "c_index").estimates[0].draws;
  const double signal = is_difference ? std::abs(c[0]) : c[0] - 0.5;
  measures.widening.for_folds =
      cross_validation_factor(signal / resampled_error(std::span(c).subspan(1)), terms);
}

}  // namespace pansurv
