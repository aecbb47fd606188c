#include "screening/cox_scan.hpp"

#include <map>
#include <numeric>

#include "core/timing.hpp"
#include "screening/outcome_scan.hpp"

namespace pansurv {

CoxScan::CoxScan(const Timeline& timeline, Ties ties, Index min_events)
    : min_events_(std::max<Index>(1, min_events)), places_(timeline.people()) {
  const Timed timed(Activity::loss);
  std::vector<std::pair<Tick, int>> order;
  for (const Tick exit : timeline.usual_exits(0)) order.emplace_back(-exit, order.size());
  std::ranges::sort(order);
  for (int place = 0; place < std::ssize(order); ++place) places_[order[place].second] = place;
  for (Index k = 0; k < timeline.outcomes(); ++k) {
    const double no_score = 0;
    std::vector<Subject> subjects = subjects_of(timeline, k, &no_score, 0);
    for (Subject& s : subjects) s.person = places_[s.person];
    outcomes_.emplace_back(std::move(subjects), timeline.people(), ties);
  }
  adjust_for({});
}

CoxScan::~CoxScan() = default;

void CoxScan::adjust_for(const std::vector<const Regressor*>& terms) {
  const Timed timed(Activity::loss);
  adjustments_.setZero(std::ssize(places_), std::ssize(terms));
  units_.resize(std::ssize(terms));
  for (Index a = 0; a < std::ssize(terms); ++a) {
    const Regressor& term = *terms[a];
    // The kernel skips zeros, so a level keeps them.
    const double origin = term.is_indicator() ? 0 : term.origin();
    units_[a] = term.is_indicator() ? 1 : ScanPanel::unit_of(term);
    if (term.deviation() > 0)
      term.visit(
          [&](int person, double value) { adjustments_(places_[person], a) = (value - origin) / units_[a]; });
  }
#pragma omp parallel for schedule(dynamic)
  for (OutcomeScan& outcome : outcomes_) {
    if (outcome.events() >= min_events_) outcome.adjust_for(adjustments_);
  }
}

std::vector<Association> CoxScan::test(std::span<const Candidate> candidates,
                                       const std::function<bool(Index, Index)>& wanted) const {
  const Timed timed(Activity::loss);
  const Index outcomes = std::ssize(outcomes_);
  std::vector<Association> found(candidates.size() * outcomes);
  // A panel takes as long as its hardest candidate, so like goes with like.
  std::map<std::tuple<std::size_t, bool, bool>, std::vector<Index>> kinds;
  for (Index c = 0; c < std::ssize(candidates); ++c) {
    const Candidate& candidate = candidates[c];
    if (std::ssize(candidate.terms) <= most_terms) {
      kinds[{candidate.terms.size(), is_sparse(candidate),
             has_gaps(candidate) || !candidate.replaces.empty()}]
          .push_back(c);
      continue;
    }
    for (Index k = 0; k < outcomes; ++k) {
      found[c * outcomes + k].terms.assign(candidate.terms.size() - candidate.first_tested,
                                           {.state = ScanState::too_many_levels});
    }
  }

  ScanPanel panel(places_);
  const auto test_panel = [&](std::span<const Index> members) {
    std::vector<const Candidate*> chosen;
    for (const Index c : members) chosen.push_back(&candidates[c]);
    panel.assign(std::move(chosen));
#pragma omp parallel for schedule(dynamic)
    for (Index k = 0; k < outcomes; ++k) {
      const auto is_wanted = [&](Index c) { return !wanted || wanted(c, k); };
      if (std::ranges::none_of(members, is_wanted)) continue;
      std::vector<Association> of_lanes = outcomes_[k].test(panel, min_events_);
      for (std::size_t lane = 0; lane < members.size(); ++lane) {
        Association& one = of_lanes[lane];
        for (Vector<double>* model : {&one.full_model, &one.reduced_model}) {
          if (model->size() > 0) model->head(units_.size()).array() /= units_.array();
        }
        if (is_wanted(members[lane])) found[members[lane] * outcomes + k] = std::move(one);
      }
    }
  };
  for (const auto& kind : kinds) {
    for_blocks(std::ssize(kind.second), scan_lanes,
               [&](Range part) { test_panel(std::span(kind.second).subspan(part.begin, part.size())); });
  }
  return found;
}

}  // namespace pansurv
