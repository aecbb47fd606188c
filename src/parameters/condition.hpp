#pragma once

#include <string>
#include <vector>

namespace pansurv {

/// One comparison of a `where` key, such as age>=40 or centre!=Leeds.
struct Condition {
  enum class Relation { equal, unequal, less, at_most, greater, at_least };

  std::string column;
  Relation relation = Relation::equal;
  std::string text;   ///< the right-hand side
  double number = 0;  ///< the same as a number, or NaN

  /// A missing value (NaN) meets no condition.
  bool holds(double value) const;
  /// For a cell that is not missing. Two numbers compare as numbers, anything else as text without case.
  bool holds(const std::string& cell) const;
};

/// The comparisons in a list of words, with or without spaces around the signs. Errors start with `where`.
std::vector<Condition> parse_conditions(const std::vector<std::string>& words, const std::string& where);

}  // namespace pansurv
