#include "metrics/incidence.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "metrics/census.hpp"
#include "survival/ordering.hpp"

namespace pansurv {
namespace {

/// Kaplan-Meier and Aalen-Johansen, advanced one time after another.
class ProductLimit {
 public:
  void advance(double at_risk, double events, double deaths) {
    const double failures = events + deaths;
    if (failures == 0) return;
    survival_ *= 1 - events / at_risk;
    greenwood_ += events / (at_risk * (at_risk - events));

    // The delta method on (event-free, incidence), with multinomial failures at each time.
    const double event_rate = events / at_risk, spared = 1 - failures / at_risk;
    const double noise = free_ * free_ / at_risk;
    incidence_variance_ +=
        event_rate * (2 * covariance_ + event_rate * free_variance_ + noise * (1 - event_rate));
    covariance_ = spared * (covariance_ + event_rate * (free_variance_ - noise));
    free_variance_ = spared * (spared * free_variance_ + noise * (1 - spared));
    incidence_ += free_ * event_rate;
    free_ *= spared;
  }

  IncidencePoint point(Index at_risk, bool followed) const {
    IncidencePoint point{at_risk, {}, {}};
    if (followed || survival_ == 0) point.survival = {survival_, survival_ * std::sqrt(greenwood_)};
    if (followed || free_ == 0) point.incidence = {incidence_, std::sqrt(std::max(incidence_variance_, 0.0))};
    return point;
  }

 private:
  double survival_ = 1, greenwood_ = 0;
  double free_ = 1, incidence_ = 0;
  double free_variance_ = 0, covariance_ = 0, incidence_variance_ = 0;
};

/// What the jackknife needs of a curve's subjects, at all of its steps.
struct JackknifeSample {
  std::span<const Subject> subjects;
  std::span<const double> sampling;
  std::vector<Census::CountOf<double>> counts;
  std::vector<int> steps_by_entry, steps_by_exit;  ///< how many steps lie at or before each subject's
};

/// The weighted Aalen-Johansen estimate at the step `last`, with its error from each person's influence on
/// it. Unless `death_competes`, a death is a censoring, and it is 1 less Kaplan-Meier's.
Probability weighted_incidence(const JackknifeSample& sample, const std::vector<Tick>& steps,
                               std::size_t last, bool death_competes, const VarianceOf& variance_of) {
  const auto& counts = sample.counts;
  struct Step {
    double at_risk, event_rate, failure_rate, free_before, incidence;
  };
  std::vector<Step> walk;
  double free = 1, incidence = 0;
  for (std::size_t t = 0; t <= last; ++t) {
    const double at_risk = counts[t].at_risk.lane[0] > 0 ? counts[t].at_risk.lane[0] : infinity;
    const double events = counts[t].ended(Ending::event, 0),
                 failures = death_competes ? counts[t].failed(0) : events;
    incidence += free * events / at_risk;
    walk.push_back({at_risk, events / at_risk, failures / at_risk, free, incidence});
    free *= 1 - failures / at_risk;
  }
  // A failure of any kind at a step takes away its share of the incidence that comes later.
  const auto lost_later = [&](const Step& step) {
    return step.failure_rate < 1 ? (incidence - step.incidence) / (1 - step.failure_rate) : 0;
  };
  std::vector<double> expected{0};
  for (const Step& step : walk) {
    expected.push_back(expected.back() +
                       (step.free_before * step.event_rate - lost_later(step) * step.failure_rate) /
                           step.at_risk);
  }
  Matrix<double> influences(sample.subjects.size(), 1);
  for (Index i = 0; i < influences.rows(); ++i) {
    const Subject& s = sample.subjects[i];
    const std::size_t until = std::min<std::size_t>(sample.steps_by_exit[i], last + 1);
    double influence = expected[std::min<std::size_t>(sample.steps_by_entry[i], last + 1)] - expected[until];
    const bool is_event = s.ending == Ending::event;
    if (s.exit <= steps[last] && (is_event || (death_competes && s.ending == Ending::death))) {
      const Step& step = walk[until - 1];
      influence += ((is_event ? step.free_before : 0) - lost_later(step)) / step.at_risk;
    }
    influences(i, 0) = sample.sampling.empty() ? influence : sample.sampling[s.person] * influence;
  }
  return {incidence, std::sqrt(variance_of ? variance_of(influences)(0, 0) : influences.squaredNorm())};
}

std::vector<double> weighted_cuts(std::span<const Subject> subjects, int groups,
                                  std::span<const double> sampling) {
  std::vector<Subject> sorted(subjects.begin(), subjects.end());
  std::ranges::sort(sorted, {}, &Subject::score);
  double total = 0, below = 0;
  for (const Subject& s : sorted) total += sampling[s.person];
  std::vector<double> cuts;
  for (const Subject& s : sorted) {
    below += sampling[s.person];
    while (std::ssize(cuts) + 1 < groups && below * groups >= total * static_cast<double>(cuts.size() + 1))
      cuts.push_back(s.score);
  }
  return cuts;
}

}  // namespace

std::array<double, 2> Probability::interval() const {
  if (!(value > 0 && value < 1)) return {not_a_number, not_a_number};
  const double stretch = std::exp(z_95 * standard_error / (value * -std::log(value)));
  return {std::pow(value, stretch), std::pow(value, 1 / stretch)};
}

std::vector<IncidencePoint> incidence_curve(std::span<const Subject> subjects, const std::vector<Tick>& times,
                                            std::span<const double> sampling, const VarianceOf& variance_of) {
  if (subjects.empty() || times.empty()) return std::vector<IncidencePoint>(times.size());
  std::vector<Tick> steps = failure_times(subjects, times.back());
  steps.insert(steps.end(), times.begin(), times.end());
  sort_distinct(steps);
  const Census census(subjects, steps);
  const std::vector<Census::Count> counts = census.count(DrawWeights::once());
  std::optional<JackknifeSample> jackknife;
  if (!sampling.empty() || variance_of) {
    jackknife = {subjects, sampling, census.count<double>(DrawWeights::once().sampled_with(sampling)),
                 marks_below(steps, subjects, [](const Subject& s) -> Tick { return s.entry + 1; }),
                 marks_below(steps, subjects, [](const Subject& s) -> Tick { return s.exit + 1; })};
  }
  const Tick last = std::ranges::max(subjects, {}, &Subject::exit).exit;

  std::vector<IncidencePoint> curve;
  ProductLimit estimate;
  for (std::size_t t = 0; t < steps.size(); ++t) {
    const int at_risk = counts[t].at_risk.lane[0];
    estimate.advance(at_risk, counts[t].ended(Ending::event, 0), counts[t].ended(Ending::death, 0));
    while (curve.size() < times.size() && times[curve.size()] == steps[t]) {
      IncidencePoint& point = curve.emplace_back(estimate.point(at_risk, steps[t] <= last));
      if (!jackknife) continue;
      if (!std::isnan(point.incidence.value))
        point.incidence = weighted_incidence(*jackknife, steps, t, true, variance_of);
      if (std::isnan(point.survival.value)) continue;
      point.survival = weighted_incidence(*jackknife, steps, t, false, variance_of);
      point.survival.value = 1 - point.survival.value;
    }
  }
  return curve;
}

std::vector<std::vector<Subject>> split_by_score(std::span<const Subject> subjects, int groups,
                                                 std::span<const double> sampling) {
  std::vector<double> scores(subjects.size()), cuts;
  std::ranges::transform(subjects, scores.begin(), &Subject::score);
  if (!sampling.empty()) cuts = weighted_cuts(subjects, groups, sampling);
  for (int g = 1; g < groups && sampling.empty(); ++g)
    cuts.push_back(quantile(scores, static_cast<double>(g) / groups));
  const std::vector<int> group = marks_below(cuts, subjects, [](const Subject& s) { return s.score; });
  std::vector<std::vector<Subject>> split(groups);
  for (std::size_t i = 0; i < subjects.size(); ++i) split[group[i]].push_back(subjects[i]);
  return split;
}

}  // namespace pansurv
