#pragma once

#include "cohort/record_summary.hpp"
#include "neural/quick_exp.hpp"

namespace pansurv {

// How the terms of MovingTerms follow from a record and a day.

/// The dated terms, by variable. The lists belong to someone else.
struct DatedTerms {
  struct Term {
    DatedColumn column;
    int input;  ///< its number among the dated terms
    double level, mean, scale;
    /// For a category, where `training_levels` has the training number of each of the cohort's levels.
    Range levels;
  };
  struct Variable {
    Range terms;
    double look_back;
  };

  std::span<const Term> terms;
  std::span<const Variable> variables;
  std::span<const double> training_levels;
  float limit;  ///< of a standardised value's size

  /// Takes the first variable's records off the front of `records`, and calls visit(input, value) for each of
  /// its terms that has a value on `day`.
  template <class Visit>
  void take_variable(std::span<const DatedRecord>& records, double day, const Visit& visit) const {
    const Variable variable = variables[records.front().variable];
    const auto known = take_known_records(records, day, variable.look_back, Boundary::on_or_before);
    for (Index t = variable.terms.begin; t < variable.terms.end && !known.empty(); ++t) {
      const Term& term = terms[t];
      double value = summary_of_records(term.column, known, day);
      if (term.levels.size() > 0) {
        if (!(value >= 0 && value < static_cast<double>(term.levels.size()))) continue;
        value = training_levels[term.levels.begin + static_cast<Index>(value)];
      }
      if (std::isnan(value)) continue;
      if (!std::isnan(term.level)) value = value == term.level ? 1 : 0;
      const auto standardised = static_cast<float>((value - term.mean) * term.scale);
      if (!std::isnan(standardised)) visit(term.input, within(standardised, -limit, limit));
    }
  }
};

/// An undated term that advances with time: an age, or the time since baseline.
struct AgeingTerm {
  Index undated;  ///< its number among the undated terms
  double per_day;
  bool since_baseline;

  /// Both days count from baseline.
  float on(double day, double start, float at_start) const {
    if (since_baseline) return static_cast<float>(day > 0 ? day * per_day : 0);
    return at_start + static_cast<float>((day - start) * per_day);
  }
};

}  // namespace pansurv
