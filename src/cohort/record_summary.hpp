#pragma once

#include <cmath>

#include "cohort/dated_records.hpp"

namespace pansurv {

// From a person's dated records to a feature's value.

/// Takes the first variable's records off the front of `records`, and returns those that count on `day`.
inline std::span<const DatedRecord> take_known_records(std::span<const DatedRecord>& records, double day,
                                                       double look_back, Boundary boundary) {
  const DatedRecord *next = records.data(), *const last = next + records.size();
  const int variable = next->variable;
  const auto skip_while = [&](const auto& holds) {
    while (next != last && next->variable == variable && holds(next->day)) ++next;
    return next;
  };
  const DatedRecord* const begin = skip_while([&](double own) { return own < day - look_back; });
  const DatedRecord* const end =
      skip_while([&](double own) { return boundary == Boundary::before ? own < day : own <= day; });
  records = {skip_while([](double) { return true; }), last};
  return {begin, end};
}

inline double mean_of_records(std::span<const DatedRecord> records, double DatedRecord::*member) {
  double sum = 0;
  for (const DatedRecord& record : records) sum += record.*member;
  return sum / static_cast<double>(records.size());
}

inline double slope_of_records(std::span<const DatedRecord> records) {
  if (records.size() < 2) return not_a_number;
  const double mean_day = mean_of_records(records, &DatedRecord::day);
  double products = 0;
  double squares = 0;
  for (const DatedRecord& record : records) {
    products += (record.day - mean_day) * (record.value - records.front().value);
    squares += (record.day - mean_day) * (record.day - mean_day);
  }
  return products / squares * days_per_year;
}

/// `records` are those of the column's variable that count on `day`; there is at least one.
inline double summary_of_records(const DatedColumn& column, std::span<const DatedRecord> records,
                                 double day) {
  const double years_since = (day - records.back().day) / days_per_year;
  switch (column.summary) {
    case Summary::last:
      return records.back().value;
    case Summary::mean:
      return mean_of_records(records, &DatedRecord::value);
    case Summary::min:
    case Summary::max: {
      double extreme = records.front().value;
      for (const DatedRecord& record : records) {
        if (column.summary == Summary::min ? record.value < extreme : record.value > extreme)
          extreme = record.value;
      }
      return extreme;
    }
    case Summary::slope:
      return slope_of_records(records);
    case Summary::count:
      return static_cast<double>(records.size());
    case Summary::since:
      return years_since;
    case Summary::recency:
      return std::exp(-years_since / column.years);
    case Summary::had:
      break;
  }
  return 1;
}

}  // namespace pansurv
