#pragma once

#include <numeric>

#include "cohort/follow_up.hpp"

namespace pansurv {

/// The same people's follow-up for some of the outcomes, which are ascending and get new numbers from 0.
inline FollowUp part_of(const FollowUp& whole, std::span<const Index> outcomes) {
  FollowUp part{whole.classes, {}, whole.entry, whole.exit, whole.age, whole.male, whole.death, {0}, {}};
  std::vector<int> numbers(whole.outcomes(), -1);
  for (const Index k : outcomes) {
    numbers[k] = static_cast<int>(part.outcomes());
    part.exit_class.push_back(whole.exit_class[k]);
  }
  for (Index i = 0; i < whole.people(); ++i) {
    for (Record record : whole.records_of(i)) {
      record.outcome = numbers[record.outcome];
      if (record.outcome >= 0) part.records.push_back(record);
    }
    part.first_record.push_back(std::ssize(part.records));
  }
  return part;
}

inline FollowUp part_of(const FollowUp& whole, Range outcomes) {
  std::vector<Index> numbers(outcomes.size());
  std::iota(numbers.begin(), numbers.end(), outcomes.begin);
  return part_of(whole, numbers);
}

}  // namespace pansurv
