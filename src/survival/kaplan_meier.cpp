#include "survival/kaplan_meier.hpp"

#include "survival/ordering.hpp"

namespace pansurv {

KaplanMeier::KaplanMeier(const Communicator& comm, std::span<const Subject> subjects,
                         std::span<const double> weights, Ending ending)
    : survival{1} {
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    if (subjects[i].ending == ending && weights[i] > 0) times.push_back(subjects[i].exit);
  }
  sort_distinct(times);
  times = comm.gather_all(times);
  sort_distinct(times);

  const std::vector<int> from = times_before_entry(times, subjects);
  const std::vector<int> until = marks_below(times, subjects, [](const Subject& s) { return s.exit + 1; });
  at_risk.resize(times.size());
  ended.resize(times.size());
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    if (from[i] == until[i]) continue;
    at_risk[until[i] - 1] += weights[i];
    if (from[i] > 0) at_risk[from[i] - 1] -= weights[i];
    if (subjects[i].ending == ending) ended[until[i] - 1] += weights[i];
  }
  comm.sum(at_risk);
  comm.sum(ended);
  std::partial_sum(at_risk.rbegin(), at_risk.rend(), at_risk.rbegin());
  for (std::size_t t = 0; t < times.size(); ++t)
    survival.push_back(survival.back() * std::max(0.0, 1 - ended[t] / at_risk[t]));
}

Index KaplanMeier::times_before(Tick time) const {
  return std::ranges::lower_bound(times, time) - times.begin();
}

std::vector<Subject> subjects_at_risk(const Timeline& timeline, Index outcome) {
  const double score = 0;
  return subjects_of(timeline, outcome, &score, 0);
}

}  // namespace pansurv
