#pragma once

#include <cmath>
#include <map>
#include <random>

#include "cohort/follow_up.hpp"
#include "cohort/time_options.hpp"
#include "support.hpp"

namespace pansurv {

/// A small cohort held densely, with the partial likelihood written straight from its definition.
struct DenseCohort {
  /// Whole days, so that there are ties; two classes of outcomes; every kind of record.
  DenseCohort(unsigned seed, Index people, Index outcomes) {
    std::mt19937 engine(seed);
    const auto draw = [&](int low, int high) { return std::uniform_int_distribution(low, high)(engine); };
    everyone.classes = 2;
    for (Index k = 0; k < outcomes; ++k) everyone.exit_class.push_back(k % 5 == 3 ? 1 : 0);
    for (Index i = 0; i < people; ++i) {
      const int end = draw(0, 12);
      everyone.entry.push_back(0);
      everyone.exit.insert(everyone.exit.end(),
                           {double(end), draw(0, 3) == 0 ? not_a_number : std::min(end, 8)});
      everyone.age.push_back(draw(0, 8) / days_per_year);
      everyone.male.push_back(0);
      everyone.death.push_back(not_a_number);
      weights.push_back(draw(0, 3));
      strata.push_back(draw(0, 2));
      for (int k = 0; k < outcomes; ++k) {
        const int kind = draw(0, 9);
        if (kind < 3) everyone.records.push_back({k, Status::event, double(draw(1, 12))});
        if (kind == 3) everyone.records.push_back({k, Status::censored, double(draw(0, 12))});
        if (kind == 4) everyone.records.push_back({k, Status::prevalent, not_a_number});
      }
      everyone.first_record.push_back(std::ssize(everyone.records));
    }
  }

  FollowUp part(Range people) const {
    FollowUp f;
    f.classes = everyone.classes;
    f.exit_class = everyone.exit_class;
    for (const auto member : {&FollowUp::entry, &FollowUp::age, &FollowUp::male, &FollowUp::death}) {
      f.*member = slice(everyone.*member, people);
    }
    f.exit = slice(everyone.exit, {2 * people.begin, 2 * people.end});
    for (Index i = people.begin; i < people.end; ++i) {
      f.records.insert(f.records.end(), everyone.records_of(i).begin(), everyone.records_of(i).end());
      f.first_record.push_back(std::ssize(f.records));
    }
    return f;
  }

  template <class T>
  static std::vector<T> slice(const std::vector<T>& values, Range range) {
    return values.empty() ? values : std::vector<T>(values.begin() + range.begin, values.begin() + range.end);
  }

  /// Days of follow-up (0 if none), and whether they end in the event.
  std::pair<double, bool> cell(Index person, Index outcome) const {
    for (const Record& record : everyone.records_of(person)) {
      if (record.outcome == outcome)
        return {std::isnan(record.time) ? 0 : record.time, record.status == Status::event};
    }
    return {std::isnan(everyone.usual_exit(person, outcome)) ? 0 : everyone.usual_exit(person, outcome),
            false};
  }

  /// Weights are repeated rows.
  long double loss(Index outcome, const std::function<double(Index)>& score, TimeScale scale,
                   Ties ties) const {
    struct Row {
      int stratum;
      double entry, exit;
      bool event;
      long double score;
    };
    std::vector<Row> rows;
    std::map<std::pair<int, double>, int> event_times;
    for (Index i = 0; i < everyone.people(); ++i) {
      const double entry = scale == TimeScale::age ? std::round(everyone.age[i] * days_per_year) : 0;
      const auto [days, event] = cell(i, outcome);
      for (int copy = 0; copy < (weights.empty() ? 1 : weights[i]); ++copy) {
        rows.push_back({strata.empty() ? 0 : strata[i], entry, entry + days, event, score(i)});
        if (event) ++event_times[{rows.back().stratum, rows.back().exit}];
      }
    }
    long double total = 0;
    for (const auto& [when, events] : event_times) {
      long double survivors = 0;
      long double cases = 0;
      for (const Row& row : rows) {
        if (row.stratum != when.first || row.entry >= when.second || row.exit < when.second) continue;
        const bool is_case = row.event && row.exit == when.second;
        (is_case ? cases : survivors) += std::exp(row.score);
        total -= is_case ? row.score : 0;
      }
      for (int l = 0; l < events; ++l)
        total += std::log(survivors + cases * (ties == Ties::efron ? events - l : events) / events);
    }
    return total;
  }

  FollowUp everyone;
  std::vector<int> weights;
  std::vector<int> strata;
};

}  // namespace pansurv
