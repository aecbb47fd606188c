#include "survival/subjects.hpp"

#include <cmath>

#include "survival/ordering.hpp"

namespace pansurv {

std::vector<Subject> subjects_of(const Timeline& timeline, Index outcome, const double* scores,
                                 Index stride) {
  return subjects_of(timeline, outcome, Range{0, timeline.people()}, scores, stride);
}

std::vector<Subject> subjects_of(const Timeline& timeline, Index outcome, Range people, const double* scores,
                                 Index stride) {
  const std::vector<Tick>& exits = timeline.usual_exits(outcome);
  std::vector<Subject> subjects(people.size());
  for (Index i = 0; i < people.size(); ++i) {
    const auto person = static_cast<int>(people.begin + i);
    subjects[i] = {timeline.entry[person], exits[person], scores[i * stride], person, Ending::censored};
  }
  const std::vector<Timeline::Exception>& exceptions = timeline.exceptions[outcome];
  for (auto e = std::ranges::lower_bound(exceptions, people.begin, {}, &Timeline::Exception::person);
       e != exceptions.end() && e->person < people.end; ++e) {
    subjects[e->person - people.begin].exit = e->exit;
    if (e->event) subjects[e->person - people.begin].ending = Ending::event;
  }
  std::erase_if(subjects, [](const Subject& s) { return s.exit <= s.entry || std::isnan(s.score); });
  return subjects;
}

Tick ticks_in(double days, const Timeline& timeline) {
  return std::llrint(std::min(days / timeline.days_per_tick, 0x1p62));
}

void mark_deaths(std::span<Subject> subjects, const FollowUp& follow_up, const Timeline& timeline) {
  for (Subject& s : subjects) {
    const double death = follow_up.death[s.person];
    if (s.ending == Ending::censored && !std::isnan(death) && ticks_in(death, timeline) <= s.exit) {
      s.ending = Ending::death;
    }
  }
}

std::vector<int> times_before_entry(const std::vector<Tick>& times, std::span<const Subject> subjects) {
  if (times.empty() ||
      std::ranges::all_of(subjects, [&](const Subject& s) { return s.entry < times.front(); })) {
    return std::vector<int>(subjects.size());
  }
  return marks_below(times, subjects, [](const Subject& s) { return s.entry + 1; });
}

Index count_events(std::span<const Subject> subjects) {
  return std::ranges::count(subjects, Ending::event, &Subject::ending);
}

}  // namespace pansurv
