#include "survival/subjects.hpp"

#include <cmath>

#include "survival/ordering.hpp"

namespace pansurv {

std::vector<Subject> subjects_of(const Timeline& timeline, Index outcome, const double* scores,
                                 Index stride) {
  const std::vector<Tick>& exits = timeline.usual_exits(outcome);
  std::vector<Subject> subjects(timeline.people());
  for (int i = 0; i < timeline.people(); ++i) {
    subjects[i] = {timeline.entry[i], exits[i], scores[i * stride], i, Ending::censored};
  }
  for (const Timeline::Exception& exception : timeline.exceptions[outcome]) {
    subjects[exception.person].exit = exception.exit;
    if (exception.event) subjects[exception.person].ending = Ending::event;
  }
  std::erase_if(subjects, [](const Subject& s) { return s.exit <= s.entry || std::isnan(s.score); });
  return subjects;
}

std::vector<int> times_before_entry(const std::vector<Tick>& times, std::span<const Subject> subjects) {
  if (times.empty() ||
      std::ranges::all_of(subjects, [&](const Subject& s) { return s.entry < times.front(); })) {
    return std::vector<int>(subjects.size());
  }
  return marks_below(times, subjects, [](const Subject& s) { return s.entry + 1; });
}

}  // namespace pansurv
