#include "stats/term_test.hpp"

#include <algorithm>
#include <cmath>

#include "stats/statistics.hpp"

namespace pansurv {
namespace {

/// The sandwich's degrees of freedom. A few heavy people can carry a weighted one, so that always gets them,
/// as in a survey. Events that all lie in one cluster get a test, but one that can show next to nothing.
double cluster_degrees(const Sampling& sampling) {
  const bool is_ample = sampling.clusters >= ample_clusters && !sampling.is_weighted;
  return is_ample ? infinity : std::max(sampling.clusters - 1, 0.5);
}

/// The variance that one fit's sampling justifies.
double sampling_variance(const TermEstimate& term, const Sampling& sampling) {
  if (std::isnan(term.robust_variance)) return term.variance;
  const double variance = term.robust_variance * (1 + 1 / cluster_degrees(sampling));
  // A sandwich that rests on few events is often far too small, so then it may only add to the variance.
  const double carrying_events = 1 / (term.skew * term.skew * term.variance);
  const bool few = sampling.events < 100 || carrying_events < 25;
  return few ? std::max(variance, term.variance * sampling.case_weight) : variance;
}

/// One term over the imputations, by Rubin's rules.
struct PooledTerm {
  PooledTerm(std::span<const TestedTerms> fits, std::size_t t, const Sampling& sampling)
      : estimate(fits.front().terms[t]) {
    const auto count = static_cast<double>(fits.size());
    estimate.coefficient = estimate.variance = 0;
    for (const TestedTerms& fit : fits) {
      estimate.coefficient += fit.terms[t].coefficient / count;
      estimate.variance += fit.terms[t].variance / count;
      total += sampling_variance(fit.terms[t], sampling) / count;
    }
    if (fits.size() == 1 || !std::isfinite(estimate.coefficient)) return;
    for (const TestedTerms& fit : fits)
      squares += std::pow(fit.terms[t].coefficient - estimate.coefficient, 2);
    const double between = squares / (count - 1) * (1 + 1 / count);
    total += between;
    inverse_degrees = std::pow(between / total, 2) / (count - 1);
  }

  TermEstimate estimate;
  double total = 0;            ///< variance
  double squares = 0;          ///< of the coefficients about their mean
  double inverse_degrees = 0;  ///< of freedom, from the imputations alone
};

double p_of_one_term(double likelihood_ratio, const TermEstimate& term, double design_effect,
                     double degrees) {
  // No data are more extreme than these, and so their chance is the ratio of the likelihoods.
  if (std::isinf(term.coefficient)) return std::min(1.0, 2 * std::exp(-likelihood_ratio / design_effect / 2));
  const double root = std::sqrt(likelihood_ratio / design_effect);
  if (root < 0.05) return student_p(root, degrees);
  if (term.spacing == 0) {
    // A few events on a skewed term fall below its mean far more often than the chi-squared law allows. The
    // saddlepoint tail (Barndorff-Nielsen's r*) mends that. It is phased in where it lowers the root by more
    // than a little, so that an ordinary term keeps the plain test.
    constexpr double slight = 0.07, clear = 0.14;
    const double wald = std::abs(term.coefficient) / std::sqrt(term.variance * design_effect);
    const double lowering = std::fmax(0, std::log(root / wald) / std::max(root, 1.0));
    const double share = std::clamp((lowering - slight) / (clear - slight), 0.0, 1.0);
    return student_p(std::max(0.0, root - share * lowering), degrees);
  }
  // The saddlepoint tail of a sum on a lattice, which includes the value that was observed.
  const double wald = -std::expm1(-std::abs(term.coefficient) * term.spacing) /
                      (term.spacing * std::sqrt(term.variance * design_effect));
  // Near zero the correction is a ratio of two small numbers, which must not be allowed to run away.
  const double correction = std::min({std::log(wald / root) / root, root, 0.5});
  return student_p(std::max(0.0, root + correction), degrees);
}

}  // namespace

TermTest test_terms(std::span<const TestedTerms> fits, const Sampling& sampling) {
  const auto count = static_cast<double>(fits.size());
  const double inverse_cluster_degrees = 1 / cluster_degrees(sampling);
  TermTest test;
  TermEstimate last;
  double design_effect = 0;
  double inverse_degrees = 0;
  double between_imputations = 0;
  // Williams's correction: the mean deviance of a count is about 1 + 1 / (6 expected), and never above 1.2.
  double excess = 0;
  for (std::size_t t = 0; t < fits.front().terms.size(); ++t) {
    const PooledTerm pooled(fits, t, sampling);
    TermTest::Term& term = test.terms.emplace_back();
    term.coefficient = pooled.estimate.coefficient;
    if (std::isnan(term.coefficient)) continue;
    last = pooled.estimate;
    ++test.degrees;
    if (last.spacing > 0) excess += std::min(last.spacing * last.spacing / (6 * last.null_information), 0.2);
    if (std::isinf(term.coefficient)) {
      design_effect += sampling.case_weight;
      continue;
    }
    term.standard_error = std::sqrt(pooled.total);
    term.degrees = 1 / (pooled.inverse_degrees + inverse_cluster_degrees);
    design_effect += pooled.total / last.variance;
    inverse_degrees += pooled.inverse_degrees;
    between_imputations += pooled.squares / count / last.variance;
  }
  double mean_ratio = 0;
  for (const TestedTerms& fit : fits) mean_ratio += fit.likelihood_ratio / count;
  if (test.degrees == 0 || std::isnan(mean_ratio)) return test;

  // The imputations' scatter adds to each one's ratio, and is no evidence against the null.
  test.likelihood_ratio = std::max(0.0, mean_ratio - between_imputations);
  const auto tested = static_cast<double>(test.degrees);
  design_effect /= tested;
  const double error_degrees = 1 / (inverse_degrees / (tested * tested) + inverse_cluster_degrees);
  test.p = test.degrees == 1 ? p_of_one_term(test.likelihood_ratio, last, design_effect, error_degrees)
                             : chi_squared_p(test.likelihood_ratio / design_effect / (1 + excess / tested),
                                             tested, error_degrees);
  return test;
}

std::array<double, 2> coefficient_interval(const TermTest::Term& term, double p, double events,
                                           double exposed_events) {
  constexpr double ample_events = 10;
  const double estimate = term.coefficient;
  const double other_events = events - exposed_events;
  if (!std::isfinite(estimate + term.standard_error) || exposed_events == 0 || other_events == 0)
    return {not_a_number, not_a_number};
  const double margin = student_quantile(0.975, term.degrees) * term.standard_error;
  if (std::min(exposed_events, other_events) < ample_events) {
    // The exact interval for the odds of being exposed among the events, stretched to this standard error.
    const std::array<double, 2> odds = exact_odds_interval(exposed_events, other_events);
    const double stretch = margin / z_95 / std::sqrt(1 / exposed_events + 1 / other_events);
    const double observed = exposed_events / other_events;
    return {estimate + stretch * std::log(odds[0] / observed),
            estimate + stretch * std::log(odds[1] / observed)};
  }
  // One event with an extreme value can make Wald's interval exclude zero while the test sees nothing. The
  // interval then gets the width that the test implies.
  if (p > 0.05 && std::abs(estimate) > 1.1 * margin) {
    const double implied = std::abs(estimate) * z_95 / normal_quantile(1 - std::min(p, 0.5) / 2);
    return {estimate - implied, estimate + implied};
  }
  return {estimate - margin, estimate + margin};
}

}  // namespace pansurv
