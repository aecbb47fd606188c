#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "core/arrays.hpp"
#include "stats/statistics.hpp"
#include "survival/subjects.hpp"

namespace pansurv {

/// A probability with its standard error.
struct Probability {
  double value = not_a_number;
  double standard_error = not_a_number;

  /// The 95% interval on the log(-log) scale, also known as exponential Greenwood. NaN at 0 and 1.
  std::array<double, 2> interval() const;
};

/// The estimates at one time. They are NaN past the last exit, unless everyone has failed by then.
struct IncidencePoint {
  Index at_risk = 0;
  /// Kaplan-Meier with death as censoring, and Greenwood's error.
  Probability survival;
  /// Aalen-Johansen with death competing, and the Greenwood-type error.
  Probability incidence;
};

/// The covariance of some estimates, from the amount by which each person (a row) moves each (a column).
using VarianceOf = std::function<Matrix<double>(const Matrix<double>& influences)>;

/// `times` are ascending. With `sampling` weights, by Subject::person, `at_risk` still counts people. With
/// weights, or a `variance_of` for subjects who are not independent, the errors are the infinitesimal
/// jackknife's.
std::vector<IncidencePoint> incidence_curve(std::span<const Subject> subjects, const std::vector<Tick>& times,
                                            std::span<const double> sampling = {},
                                            const VarianceOf& variance_of = {});

/// The subjects in `groups` groups of rising score, cut at the scores' type 7 quantiles, or with `sampling`
/// weights at the population's. A score on a cut goes to the lower group, so tied scores stay together and a
/// group can be empty.
std::vector<std::vector<Subject>> split_by_score(std::span<const Subject> subjects, int groups,
                                                 std::span<const double> sampling = {});

}  // namespace pansurv
