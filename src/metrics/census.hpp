#pragma once

#include <span>
#include <vector>

#include "metrics/resamples.hpp"
#include "survival/subjects.hpp"

namespace pansurv {

/// Who is at risk at each of some times, and whose follow-up ends there: what every product-limit estimate
/// is made of.
class Census {
 public:
  struct Count {
    Tally<lanes> at_risk;
    std::array<Tally<lanes>, 3> ending;  ///< at exactly this time, by Ending

    int ended(Ending how, int lane) const { return ending[static_cast<int>(how)].lane[lane]; }
    int failed(int lane) const { return ended(Ending::event, lane) + ended(Ending::death, lane); }
  };

  /// `times` are distinct and ascending.
  Census(std::span<const Subject> subjects, std::vector<Tick> times);

  const std::vector<Tick>& times() const { return times_; }
  /// The position of the last time at which the i-th subject is still followed.
  int last_time_of(Index i) const { return stays_[i].until - 1; }
  /// One count for each time.
  std::vector<Count> count(DrawWeights weights) const;

 private:
  /// At risk at the times from `from` up to, but without, `until`.
  struct Stay {
    int person;
    int from;
    int until;
    Ending ending;
    bool ends_on_a_time;
  };

  std::vector<Tick> times_;
  std::vector<Stay> stays_;
};

/// The distinct times, up to `last`, of the events and deaths.
std::vector<Tick> failure_times(std::span<const Subject> subjects, Tick last);

}  // namespace pansurv
