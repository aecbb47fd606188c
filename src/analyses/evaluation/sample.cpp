#include "analyses/evaluation/sample.hpp"

#include <algorithm>
#include <cmath>

#include "analyses/evaluation/bootstrap.hpp"

namespace pansurv {
namespace {

FollowUp without_first_years(FollowUp follow_up, double years) {
  // A hair more, so that an exit on that very day is left out however its unit was rounded.
  const double days = years * days_per_year * (1 + 1e-12);
  for (double& entry : follow_up.entry) entry = std::max(entry, days);
  return follow_up;
}

}  // namespace

bool OutcomePredictions::restrict_to(const OutcomePredictions& other) {
  bool changed = false;
  const auto restrict = [&](std::vector<double>& mine, const std::vector<double>& theirs) {
    for (std::size_t i = 0; i < mine.size(); ++i) {
      if (!std::isnan(theirs[i]) || std::isnan(mine[i])) continue;
      mine[i] = not_a_number;
      changed = true;
    }
  };
  restrict(ranking, other.ranking);
  for (std::size_t h = 0; h < risks.size(); ++h) restrict(risks[h], other.risks[h]);
  return changed;
}

Followed::Followed(FollowUp follow_up, TimeScale scale, std::span<const int> folds,
                   std::span<const int> strata, const std::vector<bool>& members, double skip_years,
                   bool death_competes)
    : follow_up_(without_first_years(std::move(follow_up), skip_years)),
      folds_(folds),
      strata_(strata),
      members_(&members),
      skips_early_events_(skip_years > 0),
      death_competes_(death_competes),
      on_scale_(Communicator::self(), follow_up_, scale) {
  if (scale != TimeScale::followup)
    since_baseline_.emplace(Communicator::self(), follow_up_, TimeScale::followup);
}

void Followed::set_clusters(std::span<const std::uint64_t> keys) {
  std::vector<std::uint64_t> of_members;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if ((*members_)[i]) of_members.push_back(keys[i]);
  }
  clusters_ = clusters_among(std::move(of_members));
}

std::vector<Subject> Followed::members_of(const Timeline& timeline, Index outcome,
                                          const std::vector<double>& scores) const {
  std::vector<Subject> subjects = subjects_of(timeline, outcome, scores.data());
  std::erase_if(subjects, [&](const Subject& s) {
    return !(*members_)[s.person] || (!weights_.empty() && weights_[s.person] == 0);
  });
  return subjects;
}

std::vector<Subject> Followed::ranked(Index outcome, const std::vector<double>& scores) const {
  return members_of(on_scale_, outcome, scores);
}

std::vector<Subject> Followed::since_baseline(Index outcome, const std::vector<double>& scores) const {
  std::vector<Subject> subjects = members_of(baseline_timeline(), outcome, scores);
  if (death_competes_) mark_deaths(subjects, follow_up_, baseline_timeline());
  return subjects;
}

Tick Followed::tick_after(double years) const {
  // Five years of follow-up are often recorded as 1,826 or 1,825 days. Risks allow the same 1%.
  const Timeline& timeline = baseline_timeline();
  const Tick tick = ticks_in(years * days_per_year, timeline), last_exit = timeline.ticks_per_stratum - 1;
  return last_exit >= tick - tick / 100 ? std::min(tick, last_exit) : tick;
}

std::vector<std::vector<Subject>> split_by_group(std::vector<Subject> subjects, std::span<const int> groups) {
  std::vector<std::vector<Subject>> parts(1 + std::ranges::max(groups));
  if (parts.size() == 1) {
    parts[0] = std::move(subjects);
  } else {
    for (const Subject& s : subjects) parts[groups[s.person]].push_back(s);
  }
  return parts;
}

}  // namespace pansurv
