#include "cohort/follow_up.hpp"

#include <cmath>

#include "parallel/communicator.hpp"

namespace pansurv {
namespace {

/// Adds one person's follow-up to the counts, or with sign -1 takes it back.
void count_person(OutcomeCounts& counts, double entry, double exit, double death, Index sign) {
  if (std::isnan(exit)) {
    counts.not_covered += sign;
  } else if (exit <= entry) {
    counts.no_follow_up += sign;
  } else {
    counts.at_risk += sign;
    counts.person_days += static_cast<double>(sign) * (exit - entry);
    if (death <= exit) counts.dead += sign;
  }
}

void count_record(OutcomeCounts& counts, const Record& record, double entry, double death) {
  switch (record.status) {
    case Status::event:
      count_person(counts, entry, record.time, not_a_number, 1);
      counts.events += record.time > entry ? 1 : 0;
      break;
    case Status::censored:
      count_person(counts, entry, record.time, death, 1);
      break;
    case Status::prevalent:
      ++counts.prevalent;
      break;
    case Status::undated:
      ++counts.undated;
      break;
    case Status::unknown:
      ++counts.unknown;
      break;
    case Status::excluded:
      ++counts.excluded;
      break;
  }
}

template <class T>
void sum_member(const Communicator& comm, std::vector<OutcomeCounts>& counts, T OutcomeCounts::*member) {
  std::vector<T> values;
  values.reserve(counts.size());
  for (const OutcomeCounts& outcome : counts) values.push_back(outcome.*member);
  comm.sum(values);
  for (std::size_t k = 0; k < counts.size(); ++k) counts[k].*member = values[k];
}

}  // namespace

std::vector<OutcomeCounts> count_outcomes(const Communicator& comm, const FollowUp& follow_up) {
  const FollowUp& f = follow_up;
  std::vector<OutcomeCounts> usual(f.classes);
  for (Index i = 0; i < f.people(); ++i) {
    for (int c = 0; c < f.classes; ++c)
      count_person(usual[c], f.entry[i], f.exit[i * f.classes + c], f.death[i], 1);
  }
  std::vector<OutcomeCounts> counts;
  counts.reserve(f.exit_class.size());
  for (const int c : f.exit_class) counts.push_back(usual[c]);
  for (Index i = 0; i < f.people(); ++i) {
    for (const Record& record : f.records_of(i)) {
      count_person(counts[record.outcome], f.entry[i], f.usual_exit(i, record.outcome), f.death[i], -1);
      count_record(counts[record.outcome], record, f.entry[i], f.death[i]);
    }
  }
  using C = OutcomeCounts;
  for (const auto member : {&C::at_risk, &C::prevalent, &C::undated, &C::unknown, &C::excluded,
                            &C::not_covered, &C::no_follow_up, &C::events, &C::dead}) {
    sum_member(comm, counts, member);
  }
  sum_member(comm, counts, &C::person_days);
  return counts;
}

}  // namespace pansurv
