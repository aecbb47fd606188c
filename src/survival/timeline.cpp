#include "survival/timeline.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

/// A power of two near 1e-8 of the mean exit, which is about the tolerance of R's survival package. Whole and
/// quarter days then lie in the middle of a tick, where no rounding error can split them.
double tick_length(const Communicator& comm, const FollowUp& f, const std::vector<double>& origin) {
  std::vector<double> totals(2);
  for (Index i = 0; i < f.people(); ++i) {
    const double exit = origin[i] + f.exit[i * f.classes];
    if (exit > 0) {
      totals[0] += exit;
      totals[1] += 1;
    }
  }
  comm.sum(totals);
  return std::exp2(std::floor(std::log2(1e-8 * (totals[1] > 0 ? totals[0] / totals[1] : days_per_year))));
}

}  // namespace

Timeline::Timeline(const Communicator& comm, const FollowUp& follow_up, TimeScale scale,
                   std::span<const int> strata)
    : exits(follow_up.classes), exit_class(follow_up.exit_class), exceptions(follow_up.outcomes()) {
  const Timed timed(Activity::loss);
  const FollowUp& f = follow_up;
  std::vector<double> origin(f.people());
  if (scale == TimeScale::age) {
    std::ranges::transform(f.age, origin.begin(), [](double age) { return age * days_per_year; });
    const Index unknown = comm.sum_of(std::ranges::count_if(origin, [](double age) { return !(age >= 0); }));
    if (unknown > 0) {
      bad_input(
          "the age scale needs everyone's age at baseline, and {} participants have none; set "
          "participants.age, and leave those without one out with participants.where",
          unknown);
    }
  }
  days_per_tick = tick_length(comm, f, origin);

  const auto tick_at = [&](Index i, double days) { return std::llrint((origin[i] + days) / days_per_tick); };
  entry.resize(f.people());
  Tick last = 0;
  const auto exit_at = [&](Index i, double days) {
    // Some follow-up, however short, stays some follow-up.
    const Tick exit = days > f.entry[i] ? std::max<Tick>(tick_at(i, days), entry[i] + 1) : entry[i];
    last = std::max(last, exit);
    return exit;
  };
  for (std::vector<Tick>& of_class : exits) of_class.resize(f.people());
  for (Index i = 0; i < f.people(); ++i) {
    entry[i] = tick_at(i, f.entry[i]);
    for (int c = 0; c < f.classes; ++c) exits[c][i] = exit_at(i, f.exit[i * f.classes + c]);
    for (const Record& record : f.records_of(i)) {
      const bool followed = record.status == Status::event || record.status == Status::censored;
      const Tick exit = followed ? exit_at(i, record.time) : entry[i];
      exceptions[record.outcome].push_back(
          {exit, static_cast<int>(i), record.status == Status::event && exit > entry[i]});
    }
  }

  ticks_per_stratum = comm.max_of(last) + 1;
  if (!strata.empty()) {
    for (Index i = 0; i < f.people(); ++i) {
      entry[i] += strata[i] * ticks_per_stratum;
      for (std::vector<Tick>& of_class : exits) of_class[i] += strata[i] * ticks_per_stratum;
    }
    for (std::vector<Exception>& of_outcome : exceptions) {
      for (Exception& exception : of_outcome) exception.exit += strata[exception.person] * ticks_per_stratum;
    }
  }
  delayed_entry = comm.any(std::ranges::any_of(entry, [](Tick tick) { return tick > 0; }));
}

}  // namespace pansurv
