#include "metrics/subjects.hpp"

#include <cmath>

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

}  // namespace pansurv
