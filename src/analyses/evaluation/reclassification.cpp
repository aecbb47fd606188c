#include "analyses/evaluation/reclassification.hpp"

#include <algorithm>

#include "tables/write/result_table.hpp"

namespace pansurv {

void record_reclassification(const Communicator& group, Bootstrap& bootstrap, const EvaluateOptions& options,
                             std::span<const double> categories, const Followed& people, Index outcome,
                             const OutcomePredictions& own, const OutcomePredictions& reference,
                             Widening widening, Findings& findings) {
  enum Move { up, down, direction, change, moves };
  constexpr Index statistics = std::ssize(reclassification_measures);
  using enum IntervalKind;
  constexpr std::array<IntervalKind, statistics> intervals{
      proportion, proportion, proportion, proportion, net_share, of_events, net_share, net_share, of_events};
  const Index horizons = std::ssize(options.horizons);
  const auto category_of = [&](double risk) { return std::ranges::upper_bound(categories, risk); };
  Measures measures;
  measures.widening = widening;
  std::vector<Index> smallest_cells;
  for (Index h = 0; h < horizons; ++h) {
    const HorizonSample sample =
        people.at_horizon(people.since_baseline(outcome, own.risks[h]), options.horizons[h]);
    std::vector<double> values;
    std::array<std::array<Index, 3>, 2> moved{};  // by case status: down, nowhere and up
    for (const HorizonSample::Person& person : sample.people()) {
      const double before = reference.risks[h][person.person];
      const bool rises = category_of(person.risk) > category_of(before),
                 falls = category_of(person.risk) < category_of(before);
      values.insert(values.end(), {rises ? 1.0 : 0.0, falls ? 1.0 : 0.0,
                                   person.risk == before ? 0.0 : (person.risk > before ? 1.0 : -1.0),
                                   person.risk - before});
      if (sample.mass_of(person) > 0) ++moved[person.is_case][1 + int{rises} - int{falls}];
    }
    smallest_cells.push_back(
        smallest_of({moved[0][0], moved[0][1], moved[0][2], moved[1][0], moved[1][1], moved[1][2]}));
    std::vector<Draws> draws =
        bootstrap.run(group, statistics, [&](DrawWeights weights, std::span<Lanes> out) {
          const std::vector<std::array<Lanes, 2>> means = sample.means(weights, values, moves);
          for (int l = 0; l < lanes; ++l) {
            const auto cases = [&](Move move) { return means[move][1][l]; };
            const auto controls = [&](Move move) { return means[move][0][l]; };
            const double of_cases = cases(up) - cases(down), of_controls = controls(down) - controls(up);
            const std::array<double, statistics> found{cases(up),
                                                       cases(down),
                                                       controls(up),
                                                       controls(down),
                                                       of_cases,
                                                       of_controls,
                                                       of_cases + of_controls,
                                                       cases(direction) - controls(direction),
                                                       cases(change) - controls(change)};
            for (Index s = 0; s < statistics; ++s)
              out[s][l] = people.skips_early_events() ? not_a_number : found[s];
          }
        });
    const Reason otherwise = people.skips_early_events() ? Reason::early_events_skipped
                             : sample.people().empty()   ? Reason::not_in_reference
                             : !sample.reaches_horizon() ? Reason::past_follow_up
                             : sample.cases() == 0       ? Reason::no_events_by_horizon
                                                         : Reason::no_controls;
    for (Index s = 0; s < statistics; ++s) {
      Measure& measure = measures.named[std::string("reclassification/") + reclassification_measures[s]];
      measure.shape = {horizons};
      measure.estimates.push_back({std::move(draws[s]), sample.cases(), otherwise, intervals[s]});
    }
  }
  record_measures(measures, options.min_events, findings);
  findings.add("reclassification/smallest_cell", smallest_cells, {horizons});
}

}  // namespace pansurv
