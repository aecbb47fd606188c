#include "scan/cox_scan.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/timing.hpp"
#include "scan/outcome_scan.hpp"

namespace pansurv {
namespace {

/// Person i has row places[i].
ScanSampling sampling_of_rows(const std::vector<int>& places, std::span<const double> weights,
                              std::span<const double> clusters) {
  ScanSampling sampling;
  if (weights.empty() && clusters.empty()) return sampling;
  sampling.weights.resize(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) sampling.weights[places[i]] = weights[i];
  std::vector<double> of_row(places.size(), not_a_number);
  for (std::size_t i = 0; i < clusters.size(); ++i) of_row[places[i]] = clusters[i];
  // A cluster is numbered by its first row, so that people who are alone stay in the order of memory.
  std::map<double, int> numbers;
  std::vector<double> sizes(places.size());
  for (int row = 0; row < std::ssize(places); ++row) {
    sampling.clusters.push_back(std::isnan(of_row[row]) ? row
                                                        : numbers.emplace(of_row[row], row).first->second);
    sampling.by_cluster.push_back(row);
    ++sizes[sampling.clusters.back()];
  }
  std::ranges::stable_sort(sampling.by_cluster, {}, [&](int row) { return sampling.clusters[row]; });
  sampling.typical_cluster = as_array(sizes.data(), std::ssize(sizes)).square().mean();
  return sampling;
}

}  // namespace

CoxScan::CoxScan(const Timeline& timeline, Ties ties, Index min_events, std::span<const double> weights,
                 std::span<const double> clusters)
    : min_events_(std::max<Index>(1, min_events)), places_(timeline.people()) {
  const Timed timed(Activity::loss);
  std::vector<std::pair<Tick, int>> order;
  for (const Tick exit : timeline.usual_exits(0)) order.emplace_back(-exit, order.size());
  std::ranges::sort(order);
  for (int place = 0; place < std::ssize(order); ++place) places_[order[place].second] = place;
  sampling_ = std::make_unique<ScanSampling>(sampling_of_rows(places_, weights, clusters));
  for (Index k = 0; k < timeline.outcomes(); ++k) {
    const double no_score = 0;
    std::vector<Subject> subjects = subjects_of(timeline, k, &no_score, 0);
    if (!weights.empty()) std::erase_if(subjects, [&](const Subject& s) { return weights[s.person] == 0; });
    for (Subject& s : subjects) s.person = places_[s.person];
    outcomes_.emplace_back(std::move(subjects), timeline.people(), ties, *sampling_);
  }
  adjust_for({});
}

CoxScan::~CoxScan() = default;

void CoxScan::adjust_for(std::vector<const Regressor*> terms, const Vector<double>& guess,
                         const Regressor* offset) {
  const Timed timed(Activity::loss);
  if (offset != nullptr) terms.push_back(offset);
  adjustments_.setZero(std::ssize(places_), std::ssize(terms));
  units_.resize(std::ssize(terms));
  for (Index a = 0; a < std::ssize(terms); ++a) {
    const Regressor& term = *terms[a];
    // The kernel skips zeros, so an indicator is not centred.
    const double origin = term.is_indicator() ? 0 : term.origin();
    units_[a] = term.is_indicator() ? 1 : ScanPanel::unit_of(term);
    if (term.deviation() > 0)
      term.visit(
          [&](int person, double value) { adjustments_(places_[person], a) = (value - origin) / units_[a]; });
  }
  Vector<double> start = Vector<double>::Zero(units_.size());
  if (guess.size() > 0) start.head(guess.size()) = guess.cwiseProduct(units_.head(guess.size()));
  if (offset != nullptr) start.tail(1) = units_.tail(1);
#pragma omp parallel for schedule(dynamic)
  for (OutcomeScan& outcome : outcomes_) {
    if (outcome.events() >= min_events_) outcome.adjust_for(adjustments_, start, offset != nullptr);
  }
}

void CoxScan::for_panels(std::span<const Candidate> candidates,
                         const std::function<void(const ScanPanel&, std::span<const Index>)>& use) const {
  const Timed timed(Activity::loss);
  // A panel takes as long as its slowest candidate, so candidates of one kind share panels.
  std::map<std::tuple<std::size_t, bool, bool>, std::vector<Index>> kinds;
  for (Index c = 0; c < std::ssize(candidates); ++c) {
    const Candidate& candidate = candidates[c];
    if (candidate.size() <= most_terms)
      kinds[{candidate.terms.size(), is_sparse(candidate),
             has_gaps(candidate) || !candidate.replaces.empty()}]
          .push_back(c);
  }
  ScanPanel panel(places_);
  for (const auto& kind : kinds) {
    for_blocks(std::ssize(kind.second), scan_lanes, [&](Range part) {
      const std::span<const Index> members = std::span(kind.second).subspan(part.begin, part.size());
      std::vector<const Candidate*> chosen;
      for (const Index c : members) chosen.push_back(&candidates[c]);
      panel.assign(std::move(chosen));
      use(panel, members);
    });
  }
}

std::vector<Association> CoxScan::test(std::span<const Candidate> candidates,
                                       const std::function<bool(Index, Index)>& wanted) const {
  const Index outcomes = std::ssize(outcomes_);
  const auto is_wanted = [&](Index c, Index k) { return !wanted || wanted(c, k); };
  std::vector<Association> found(candidates.size() * outcomes);
  for (Index n = 0; n < std::ssize(found); ++n) {
    const Candidate& candidate = candidates[n / outcomes];
    if (candidate.size() > most_terms && is_wanted(n / outcomes, n % outcomes))
      found[n] = Association::untested(std::ssize(candidate.terms) - candidate.first_tested,
                                       ScanState::too_many_levels);
  }
  for_panels(candidates, [&](const ScanPanel& panel, std::span<const Index> members) {
#pragma omp parallel for schedule(dynamic)
    for (Index k = 0; k < outcomes; ++k) {
      if (std::ranges::none_of(members, [&](Index c) { return is_wanted(c, k); })) continue;
      std::vector<Association> of_lanes = outcomes_[k].test(panel, min_events_);
      for (std::size_t lane = 0; lane < members.size(); ++lane) {
        Association& one = of_lanes[lane];
        for (Vector<double>* model : {&one.full_model, &one.reduced_model}) {
          if (model->size() > 0) model->head(units_.size()).array() /= units_.array();
        }
        if (is_wanted(members[lane], k)) found[members[lane] * outcomes + k] = std::move(one);
      }
    }
  });
  return found;
}

std::vector<double> CoxScan::scores(std::span<const Candidate> candidates) const {
  std::vector<double> statistics(candidates.size());
  for_panels(candidates, [&](const ScanPanel& panel, std::span<const Index> members) {
    const std::vector<double> of_lanes = outcomes_.front().scores(panel);
    for (std::size_t lane = 0; lane < members.size(); ++lane) statistics[members[lane]] = of_lanes[lane];
  });
  return statistics;
}

}  // namespace pansurv
