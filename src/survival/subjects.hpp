#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "survival/timeline.hpp"

namespace pansurv {

/// How follow-up for one outcome ended. Only statistics of absolute risk tell death from censoring.
enum class Ending : std::uint8_t { censored, event, death };

/// Someone at risk for one outcome, from after `entry` up to and including `exit`.
struct Subject {
  Tick entry;
  Tick exit;
  double score;  ///< higher means a higher risk
  int person;    ///< position on the timeline, and so the row of resampling weights
  Ending ending;
};

/// Those who are ever at risk for `outcome` and whose score, scores[person * stride], is not NaN.
std::vector<Subject> subjects_of(const Timeline& timeline, Index outcome, const double* scores,
                                 Index stride = 1);

/// The same for some of the people, with the first one's score at scores[0].
std::vector<Subject> subjects_of(const Timeline& timeline, Index outcome, Range people, const double* scores,
                                 Index stride);

/// A span of days in ticks. One too long to count is longer than any follow-up.
Tick ticks_in(double days, const Timeline& timeline);

/// Marks the subjects whose follow-up death ended. `timeline` counts from baseline.
void mark_deaths(std::span<Subject> subjects, const FollowUp& follow_up, const Timeline& timeline);

/// For each subject, how many of the ascending `times` pass before they are at risk.
std::vector<int> times_before_entry(const std::vector<Tick>& times, std::span<const Subject> subjects);

Index count_events(std::span<const Subject> subjects);

}  // namespace pansurv
