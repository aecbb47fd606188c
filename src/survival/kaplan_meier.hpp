#pragma once

#include "survival/subjects.hpp"

namespace pansurv {

/// The Kaplan-Meier estimate of escaping one kind of ending, from the people of all ranks.
struct KaplanMeier {
  /// `weights` has one for each subject. Collective.
  KaplanMeier(const Communicator& comm, std::span<const Subject> subjects, std::span<const double> weights,
              Ending ending);

  /// How many of `times` come before this one.
  Index times_before(Tick time) const;
  double just_before(Tick time) const { return survival[times_before(time)]; }

  std::vector<Tick> times;  ///< of such endings, ascending
  std::vector<double> at_risk;
  std::vector<double> ended;
  std::vector<double> survival;  ///< after 0, 1, ... of the times
};

/// Everyone who is ever at risk for an outcome, without scores.
std::vector<Subject> subjects_at_risk(const Timeline& timeline, Index outcome);

}  // namespace pansurv
