#pragma once

#include "cohort/cohort.hpp"
#include "parameters/condition.hpp"

namespace pansurv {

/// Those of `rows` that meet every condition. Errors start with `where`. Collective.
Rows rows_meeting(const Communicator& comm, const Cohort& cohort, Rows rows,
                  const std::vector<Condition>& conditions, const std::string& where);

/// The cohort's number of each outcome, or -1 for one that it lacks.
std::vector<Index> outcomes_named(const Cohort& cohort, const std::vector<std::string>& names);

/// A raw value as it is shown: a level, a number, or nothing if it is missing.
std::string cell_text(const Column& column, double value);

}  // namespace pansurv
