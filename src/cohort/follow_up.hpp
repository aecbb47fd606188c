#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace pansurv {

/// How a person's follow-up for one outcome differs from their usual one. The values are stored in cohort.h5.
enum class Status : std::uint8_t {
  event = 0,      ///< at the record's time
  censored = 1,   ///< at the record's time instead of the usual exit
  prevalent = 2,  ///< this and all below: never at risk
  undated = 3,    ///< a diagnosis that may or may not precede baseline
  unknown = 4,    ///< the outcome's time or event cell is missing
  excluded = 5,   ///< by a rule of the study, such as an exclusion range
};

struct Record {
  int outcome = 0;
  Status status = Status::event;
  double time = 0;  ///< days since baseline; NaN for someone never at risk
};

/// Some people's follow-up for some outcomes, in days since each person's baseline.
///
/// People x outcomes is not dense. A person has one entry, one exit per class of outcomes, and a few records.
/// Outcomes share a class when the same people are followed to the same dates; a registry that closes early,
/// or a disease of one sex, makes another.
struct FollowUp {
  int classes = 1;
  std::vector<int> exit_class;  ///< [outcomes]

  std::vector<double> entry;  ///< [people] 0, or the end of a wash-out period
  std::vector<double> exit;   ///< [people, classes]; NaN for someone whom the class does not cover
  std::vector<double> age;    ///< [people] years at baseline, or NaN
  std::vector<double> male;   ///< [people] 1, 0 or NaN
  std::vector<double> death;  ///< [people] when follow-up ended in death, else NaN

  std::vector<Index> first_record{0};  ///< [people + 1]
  std::vector<Record> records;         ///< by person; at most one for each person and outcome

  Index people() const { return std::ssize(entry); }
  Index outcomes() const { return std::ssize(exit_class); }
  double usual_exit(Index person, Index outcome) const {
    return exit[person * classes + exit_class[outcome]];
  }
  std::span<const Record> records_of(Index person) const {
    return {records.data() + first_record[person], records.data() + first_record[person + 1]};
  }
};

/// Where everyone stands for one outcome. The counts from at_risk to no_follow_up add up to the people.
struct OutcomeCounts {
  Index at_risk = 0;
  Index prevalent = 0;
  Index undated = 0;
  Index unknown = 0;
  Index excluded = 0;
  Index not_covered = 0;   ///< of the other sex, or outside the outcome's registry
  Index no_follow_up = 0;  ///< exit on or before entry
  Index events = 0;        ///< of those at risk
  Index dead = 0;          ///< of those at risk: died without the event
  double person_days = 0;
};

class Communicator;
/// Summed over the ranks.
std::vector<OutcomeCounts> count_outcomes(const Communicator& comm, const FollowUp& follow_up);

}  // namespace pansurv
