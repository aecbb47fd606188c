#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/numbers.hpp"

namespace pansurv {

class Random;

/// The standard normal quantile of a two-sided 95% interval.
inline constexpr double z_95 = 1.959963984540054;

// Tails and their inverses. Each gives NaN for NaN.

/// The chance that a standard normal variable exceeds `z`.
double normal_tail(double z);
/// The two-sided p-value of a standard normal statistic.
inline double normal_p(double z) { return 2 * normal_tail(z < 0 ? -z : z); }
/// The value below which a standard normal variable lies with this probability.
double normal_quantile(double probability);
/// The two-sided p-value of Student's t. With infinite `degrees` of freedom it is the normal one.
double student_p(double t, double degrees);
double student_quantile(double probability, double degrees);
/// The upper tail of the chi-squared distribution; NaN without a degree of freedom.
double chi_squared_p(double statistic, double degrees);
/// The same for a statistic whose variance was itself estimated, on `error_degrees` of freedom: the F test
/// of statistic / degrees.
double chi_squared_p(double statistic, double degrees, double error_degrees);
/// With fewer clusters, a robust variance is too small and too uncertain for the normal distribution to
/// serve.
inline constexpr double ample_clusters = 50;
/// The factor by which a 95% interval must be widened because its sandwich rests on so few clusters; NaN for
/// under two.
double widening_for_clusters(double clusters);
/// Clopper and Pearson's exact 95% interval for the odds of a success. The counts are positive.
std::array<double, 2> exact_odds_interval(double successes, double failures);

/// R's type 7 quantile of values that are not NaN. Reorders them.
double quantile(std::span<double> values, double probability);
/// The lowest value up to which lies that share of the weights; NaN without values.
double weighted_quantile(std::span<const double> values, std::span<const double> weights, double probability);
/// R's type 7 quantile at part / parts, of ascending values. A quantile that falls on a value is exactly that
/// value.
double quantile_of_sorted(std::span<const double> sorted, Index part, Index parts);
/// The 2.5th and 97.5th percentiles (R's type 7) of the resamples that are not NaN; NaN if those are under
/// nine in ten, since the rest would no longer stand for the sampling distribution.
std::array<double, 2> percentile_interval(std::span<const double> resampled);

/// Calls visit(places, mid_rank) for each run of equal values among value_at(0) <= ... <= value_at(count -
/// 1). Ranks count from 1.
template <class ValueAt, class Visit>
void for_mid_ranks(Index count, ValueAt value_at, Visit visit) {
  for (Index first = 0, end = 1; first < count; first = end++) {
    while (end < count && value_at(end) == value_at(first)) ++end;
    visit(Range{first, end}, static_cast<double>(first + end + 1) / 2);
  }
}
/// What a run of ties takes from the variance of a rank statistic: t^3 - t.
inline double tie_correction(Range run) {
  const auto tied = static_cast<double>(run.size());
  return tied * (tied * tied - 1);
}

/// How often a bootstrap resample has a person: a Poisson count with mean 1.
int poisson_weight(Random& random);
/// The same distribution, right to 2^-16, by 16 random bits. Evaluation draws billions of weights, and
/// looks them up here for speed.
std::span<const std::uint8_t> poisson_weight_table();

}  // namespace pansurv
