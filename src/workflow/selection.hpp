#pragma once

#include "cohort/cohort.hpp"
#include "parameters/condition.hpp"

namespace pansurv {

/// Those of `rows` that meet every condition. Errors start with `where`. Collective.
Rows rows_meeting(const Communicator& comm, const Cohort& cohort, Rows rows,
                  const std::vector<Condition>& conditions, const std::string& where);

}  // namespace pansurv
