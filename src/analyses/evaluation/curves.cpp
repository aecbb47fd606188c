#include "analyses/evaluation/curves.hpp"

#include <cmath>
#include <numeric>

#include "analyses/evaluation/cluster_variance.hpp"
#include "analyses/evaluation/smooth_calibration.hpp"
#include "metrics/incidence.hpp"
#include "metrics/rank_tests.hpp"
#include "tables/write/result_table.hpp"

namespace pansurv {
namespace {

/// Probabilities, gathered for one dataset and its interval.
class Band {
 public:
  void add(const Probability& probability) {
    values_.push_back(probability.value);
    errors_.push_back(probability.standard_error);
    for (const double end : probability.interval()) intervals_.push_back(end);
  }
  void record(const std::string& name, Shape shape, Findings& findings) const {
    findings.add(name, values_, shape);
    findings.add(name + "_error", errors_, shape);
    shape.push_back(2);
    findings.add(name + "_interval", intervals_, shape);
  }

 private:
  std::vector<double> values_, errors_, intervals_;
};

Index events_by(const std::vector<Subject>& subjects, Tick time) {
  return std::ranges::count_if(subjects,
                               [&](const Subject& s) { return s.ending == Ending::event && s.exit <= time; });
}

/// With the whole sample's weights for sampling and censoring, which a tenth is too small to estimate.
Probability share_of_cases(const std::vector<Subject>& group, const HorizonSample& sample,
                           const std::vector<const HorizonSample::Person*>& weighed) {
  std::array<double, 2> masses{}, squares{};
  for (const Subject& s : group) {
    const double mass = sample.mass_of(*weighed[s.person]);
    masses[weighed[s.person]->is_case] += mass;
    squares[weighed[s.person]->is_case] += mass * mass;
  }
  const double total = masses[0] + masses[1], share = masses[1] / total;
  return {share, std::sqrt(squares[0] * share * share + squares[1] * (1 - share) * (1 - share)) / total};
}

/// The covariance of the groups' observed risks over clusters, in units of the errors that they would have
/// among independent people. Its diagonal holds their design effects.
Matrix<double> design_effects_of(const std::vector<std::vector<Subject>>& groups, const HorizonSample& sample,
                                 const std::vector<const HorizonSample::Person*>& weighed,
                                 const VarianceOf& over_clusters) {
  const Index count = std::ssize(groups);
  if (!over_clusters) return Matrix<double>::Identity(count, count);
  Matrix<double> influences = Matrix<double>::Zero(std::ssize(sample.people()), count);
  for (Index g = 0; g < count; ++g) {
    const Probability share = share_of_cases(groups[g], sample, weighed);
    if (!(share.standard_error > 0)) continue;
    double total = 0;
    for (const Subject& s : groups[g]) total += sample.mass_of(*weighed[s.person]);
    for (const Subject& s : groups[g]) {
      const HorizonSample::Person* person = weighed[s.person];
      influences(person - sample.people().data(), g) =
          sample.mass_of(*person) * (person->is_case - share.value) / (total * share.standard_error);
    }
  }
  return over_clusters(influences);
}

/// For each threshold, the smallest count that its net benefit gives back: of the people above it, or of the
/// cases on either side.
std::vector<Index> smallest_cells_at(const std::vector<double>& thresholds,
                                     const std::vector<Subject>& subjects, Tick horizon) {
  std::vector<Index> people(thresholds.size() + 1), cases(people.size());
  for (const Subject& s : subjects) {
    const Index passed = std::ranges::upper_bound(thresholds, s.score) - thresholds.begin();
    ++people[passed];
    cases[passed] += s.ending == Ending::event && s.exit <= horizon ? 1 : 0;
  }
  std::partial_sum(people.rbegin(), people.rend(), people.rbegin());
  std::partial_sum(cases.rbegin(), cases.rend(), cases.rbegin());
  std::vector<Index> smallest;
  for (std::size_t t = 1; t < people.size(); ++t)
    smallest.push_back(smallest_of({people[t], cases[t], cases[0] - cases[t]}));
  return smallest;
}

}  // namespace

void record_calibration(const EvaluateOptions& options, const Followed& people, Index outcome,
                        const OutcomePredictions& predictions, std::span<const double> clusters,
                        Findings& findings) {
  std::vector<Index> sizes, events, smallest_cells;
  std::vector<double> expected, totals, correlations;
  SmoothCalibration smooth;
  Band observed;
  for (std::size_t h = 0; h < options.horizons.size(); ++h) {
    std::vector<Subject> subjects;
    if (!people.skips_early_events()) subjects = people.since_baseline(outcome, predictions.risks[h]);
    std::ranges::copy(smallest_cells_at(options.thresholds, subjects, people.tick_after(options.horizons[h])),
                      std::back_inserter(smallest_cells));
    const Tick horizon = people.tick_after(options.horizons[h]);
    const HorizonSample sample = people.at_horizon(subjects, options.horizons[h]);
    const VarianceOf over_clusters = variance_over_clusters(sample.people(), clusters);
    smooth.add(sample, over_clusters, options.min_events);
    std::vector<const HorizonSample::Person*> weighed;
    if (!sample.is_plain() || over_clusters) {
      weighed.resize(people.follow_up().people());
      for (const HorizonSample::Person& person : sample.people()) weighed[person.person] = &person;
      std::erase_if(subjects, [&](const Subject& s) { return weighed[s.person] == nullptr; });
    }
    const auto tenths = split_by_score(subjects, calibration_groups, people.weights());
    const Matrix<double> effects = design_effects_of(tenths, sample, weighed, over_clusters);
    for (Index g = 0; g < calibration_groups; ++g) {
      const std::vector<Subject>& group = tenths[g];
      double sum = 0, total = 0;
      for (const Subject& s : group) {
        const double weight = people.weights().empty() ? 1 : people.weights()[s.person];
        sum += weight * s.score;
        total += weight;
      }
      sizes.push_back(std::ssize(group));
      totals.push_back(total);
      events.push_back(events_by(group, horizon));
      expected.push_back(group.empty() ? not_a_number : sum / total);
      Probability risk = sample.is_plain() ? incidence_curve(group, {horizon})[0].incidence
                                           : share_of_cases(group, sample, weighed);
      risk.standard_error *= std::sqrt(effects(g, g));
      observed.add(risk);
      for (Index other = 0; other < calibration_groups; ++other) {
        const double scale = std::sqrt(effects(g, g) * effects(other, other));
        correlations.push_back(scale > 0 ? effects(g, other) / scale : 0);
      }
    }
  }
  const Shape shape{std::ssize(options.horizons), calibration_groups};
  findings.add("net_benefit_smallest_cell", smallest_cells, {shape[0], std::ssize(options.thresholds)});
  findings.add("calibration/people", sizes, shape);
  findings.add("calibration/weight", totals, shape);
  smooth.record(findings);
  findings.add("calibration/events", events, shape);
  findings.add("calibration/expected", expected, shape);
  observed.record("calibration/observed", shape, findings);
  if (!clusters.empty())
    findings.add("calibration/observed_correlation", correlations, {shape[0], shape[1], shape[1]});
}

std::vector<double> tertile_of_each(const Followed& people, Index outcome,
                                    const std::vector<double>& scores) {
  std::vector<double> tertiles(scores.size(), not_a_number);
  for (const std::vector<Subject>& of_fold : split_by_group(people.ranked(outcome, scores), people.folds())) {
    double tertile = 0;
    for (const std::vector<Subject>& group :
         split_by_score(of_fold, tertile_names.size(), people.weights())) {
      for (const Subject& s : group) tertiles[s.person] = tertile;
      ++tertile;
    }
  }
  return tertiles;
}

void record_tertile_curves(const Followed& people, Index outcome, const std::vector<double>& tertiles,
                           const std::vector<double>& years, std::span<const double> clusters, int min_events,
                           Findings& findings) {
  const std::vector<Subject> subjects = people.since_baseline(outcome, tertiles);
  std::vector<std::vector<Subject>> groups(tertile_names.size());
  for (const Subject& s : subjects) groups[static_cast<int>(s.score)].push_back(s);
  std::vector<Tick> times;
  times.reserve(years.size());
  // Everyone who enters at baseline is at risk from the first tick.
  for (const double year : years) times.push_back(std::max<Tick>(people.tick_after(year), 1));

  std::vector<Index> at_risk, events, events_so_far;
  Band survival, incidence;
  for (const std::vector<Subject>& group : groups) {
    events.push_back(count_events(group));
    std::vector<Subject> cases;
    std::ranges::copy_if(group, std::back_inserter(cases),
                         [](const Subject& s) { return s.ending == Ending::event; });
    for (const Tick time : times) events_so_far.push_back(events_by(cases, time));
    const VarianceOf over_clusters = variance_over_clusters(group, clusters);
    for (const IncidencePoint& point : incidence_curve(group, times, people.weights(), over_clusters)) {
      at_risk.push_back(point.at_risk);
      survival.add(point.survival);
      incidence.add(point.incidence);
    }
  }
  const Shape shape{std::ssize(groups), std::ssize(times)};
  findings.add("tertiles/events", events, {std::ssize(groups)});
  findings.add("tertiles/at_risk", at_risk, shape);
  findings.add("tertiles/events_so_far", events_so_far, shape);
  survival.record("tertiles/survival", shape, findings);
  incidence.record("tertiles/incidence", shape, findings);
  const bool independent = people.weights().empty() && people.clusters() == infinity;
  const TestResult test =
      independent && count_events(subjects) >= min_events ? log_rank_test(groups) : TestResult{};
  findings.add("tertiles/log_rank", test.statistic);
  findings.add("tertiles/log_rank_p", test.p);
}

}  // namespace pansurv
