#include "metrics/incidence.hpp"

#include <cmath>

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

}  // namespace

std::array<double, 2> Probability::interval() const {
  if (!(value > 0 && value < 1)) return {not_a_number, not_a_number};
  const double stretch = std::exp(z_95 * standard_error / (value * -std::log(value)));
  return {std::pow(value, stretch), std::pow(value, 1 / stretch)};
}

std::vector<IncidencePoint> incidence_curve(std::span<const Subject> subjects,
                                            const std::vector<Tick>& times) {
  if (subjects.empty() || times.empty()) return std::vector<IncidencePoint>(times.size());
  std::vector<Tick> steps = failure_times(subjects, times.back());
  steps.insert(steps.end(), times.begin(), times.end());
  sort_distinct(steps);
  const std::vector<Census::Count> counts = Census(subjects, steps).count(DrawWeights::once());
  const Tick last = std::ranges::max(subjects, {}, &Subject::exit).exit;

  std::vector<IncidencePoint> curve;
  ProductLimit estimate;
  for (std::size_t t = 0; t < steps.size(); ++t) {
    const int at_risk = counts[t].at_risk.lane[0];
    estimate.advance(at_risk, counts[t].ended(Ending::event, 0), counts[t].ended(Ending::death, 0));
    while (curve.size() < times.size() && times[curve.size()] == steps[t]) {
      curve.push_back(estimate.point(at_risk, steps[t] <= last));
    }
  }
  return curve;
}

std::vector<std::vector<Subject>> split_by_score(std::span<const Subject> subjects, int groups) {
  std::vector<double> scores(subjects.size()), cuts;
  std::ranges::transform(subjects, scores.begin(), &Subject::score);
  for (int g = 1; g < groups; ++g) cuts.push_back(quantile(scores, static_cast<double>(g) / groups));
  const std::vector<int> group = marks_below(cuts, subjects, [](const Subject& s) { return s.score; });
  std::vector<std::vector<Subject>> split(groups);
  for (std::size_t i = 0; i < subjects.size(); ++i) split[group[i]].push_back(subjects[i]);
  return split;
}

}  // namespace pansurv
