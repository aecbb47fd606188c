#include "stats/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>
#include <vector>

#include "core/random.hpp"

namespace pansurv {
namespace {

/// Boost would otherwise work in long double, at several times the cost.
using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

/// Beyond this, Student's and Fisher's distributions are their limits to within rounding.
constexpr double ample_degrees = 1e12;

}  // namespace

double normal_tail(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

double normal_quantile(double probability) {
  if (!(probability > 0 && probability < 1)) return (probability - 0.5) * infinity;
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, InDouble());
}

double student_p(double t, double degrees) {
  return degrees > ample_degrees ? normal_p(t) : chi_squared_p(t * t, 1, degrees);
}

double student_quantile(double probability, double degrees) {
  if (degrees > ample_degrees) return normal_quantile(probability);
  if (!(degrees > 0)) return not_a_number;
  return boost::math::quantile(boost::math::students_t_distribution<double, InDouble>(degrees), probability);
}

double chi_squared_p(double statistic, double degrees) {
  if (!(statistic >= 0 && degrees > 0)) return not_a_number;
  return std::isinf(statistic) ? 0 : boost::math::gamma_q(degrees / 2, statistic / 2, InDouble());
}

double chi_squared_p(double statistic, double degrees, double error_degrees) {
  if (error_degrees > ample_degrees) return chi_squared_p(statistic, degrees);
  if (!(statistic >= 0 && degrees > 0 && error_degrees > 0)) return not_a_number;
  return boost::math::ibeta(error_degrees / 2, degrees / 2, error_degrees / (error_degrees + statistic),
                            InDouble());
}

double widening_for_clusters(double clusters) {
  if (!(clusters >= 2)) return not_a_number;
  return std::sqrt(clusters / (clusters - 1)) * student_quantile(0.975, clusters - 1) / z_95;
}

std::array<double, 2> exact_odds_interval(double successes, double failures) {
  const auto lowest_odds = [](double these, double others) {
    const double share = boost::math::ibeta_inv(these, others + 1, 0.025, InDouble());
    return share / (1 - share);
  };
  return {lowest_odds(successes, failures), 1 / lowest_odds(failures, successes)};
}

double quantile(std::span<double> values, double probability) {
  if (values.empty()) return not_a_number;
  const double position = probability * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<Index>(position);
  std::ranges::nth_element(values, lower);
  const double part = position - std::floor(position);
  if (part == 0) return *lower;
  const double upper = *std::min_element(lower + 1, values.end());
  return upper == *lower ? upper : (1 - part) * *lower + part * upper;
}

double weighted_quantile(std::span<const double> values, std::span<const double> weights,
                         double probability) {
  std::vector<Index> order = places_in({0, std::ssize(values)});
  std::ranges::sort(order, {}, [&](Index i) { return values[i]; });
  double wanted = probability * std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const Index i : order) {
    if ((wanted -= weights[i]) <= 0) return values[i];
  }
  return order.empty() ? not_a_number : values[order.back()];
}

double quantile_of_sorted(std::span<const double> sorted, Index part, Index parts) {
  const Index position = (std::ssize(sorted) - 1) * part;
  const Index below = position / parts;
  if (position % parts == 0) return sorted[below];
  return std::lerp(sorted[below], sorted[below + 1],
                   static_cast<double>(position % parts) / static_cast<double>(parts));
}

std::array<double, 2> percentile_interval(std::span<const double> resampled) {
  std::vector<double> defined(resampled.begin(), resampled.end());
  std::erase_if(defined, [](double value) { return std::isnan(value); });
  if (defined.size() < 2 || 10 * defined.size() < 9 * resampled.size()) return {not_a_number, not_a_number};
  return {quantile(defined, 0.025), quantile(defined, 0.975)};
}

int poisson_weight(Random& random) {
  int count = 0;
  for (double waited = -std::log(random.uniform()); waited < 1; waited -= std::log(random.uniform())) ++count;
  return count;
}

std::span<const std::uint8_t> poisson_weight_table() {
  constexpr int bits = 16;
  static const std::vector<std::uint8_t> table = [] {
    std::vector<std::uint8_t> quantiles(1 << bits);
    std::uint8_t value = 0;
    double mass = std::exp(-1.0);
    double cumulative = mass;
    for (std::size_t u = 0; u < quantiles.size(); ++u) {
      while (std::ldexp(static_cast<double>(u) + 0.5, -bits) > cumulative) cumulative += mass /= ++value;
      quantiles[u] = value;
    }
    return quantiles;
  }();
  return table;
}

}  // namespace pansurv
