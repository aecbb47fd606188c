#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cohort/follow_up.hpp"
#include "cohort/time_options.hpp"
#include "parallel/communicator.hpp"

namespace pansurv {

/// A time on the analysis scale, as a whole number of steps. Times that differ only by rounding are one tick.
using Tick = std::int64_t;

/// This rank's people on the analysis time scale. Someone is at risk at t when entry < t <= exit, so an exit
/// equal to the entry means never.
struct Timeline {
  /// One person's follow-up for one outcome, where it is not the usual one of the outcome's class.
  struct Exception {
    Tick exit;
    int person;
    bool event;
  };

  /// Collective. `strata` numbers each person's stratum from 0: strata are laid end to end on the time axis,
  /// so that no risk set spans two and nothing else needs to know of them.
  Timeline(const Communicator& comm, const FollowUp& follow_up, TimeScale scale,
           std::span<const int> strata = {});

  Index people() const { return std::ssize(entry); }
  Index outcomes() const { return std::ssize(exit_class); }
  const std::vector<Tick>& usual_exits(Index outcome) const { return exits[exit_class[outcome]]; }

  double days_per_tick = 1;
  /// Stratum s has the ticks from s * ticks_per_stratum on.
  Tick ticks_per_stratum = 0;
  /// Whether anyone, on any rank, enters after time 0.
  bool delayed_entry = false;

  std::vector<Tick> entry;                         ///< [person]
  std::vector<std::vector<Tick>> exits;            ///< [class][person]
  std::vector<int> exit_class;                     ///< [outcome]
  std::vector<std::vector<Exception>> exceptions;  ///< [outcome], by person
};

}  // namespace pansurv
