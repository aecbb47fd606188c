#pragma once

#include "survival/risk_sets.hpp"

namespace pansurv {

/// For everyone in an order, how many event times have passed when their turn comes.
inline void count_passed(const std::vector<int>& people, const std::vector<RiskSets::EventTime>& times,
                         int RiskSets::EventTime::*position, std::vector<int>& passed) {
  int t = 0;
  for (int next = 0; next < std::ssize(people); ++next) {
    while (t < std::ssize(times) && times[t].*position <= next) ++t;
    passed[people[next]] = t;
  }
}

}  // namespace pansurv
