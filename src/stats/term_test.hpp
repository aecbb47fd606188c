#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace pansurv {

// The one rule by which regressions and scans turn a fit into p-values and intervals.

/// One term of a fit, in any unit that its fields share.
struct TermEstimate {
  /// NaN for a term that is constant or collinear, and infinite for one that diverges.
  double coefficient = not_a_number;
  double variance = not_a_number;         ///< from the Hessian
  double robust_variance = not_a_number;  ///< from the sandwich, if people are weighted or clustered
  double spacing = 0;                     ///< between its values if they are two, or whole numbers; else 0
  double skew = 0;                        ///< its third moment over its second; about 1 for a rare indicator
  double null_information = 0;            ///< for a rare indicator, about the events expected among the ones
};

/// What a fit gains from some of its terms.
struct TestedTerms {
  std::vector<TermEstimate> terms;
  double likelihood_ratio = not_a_number;  ///< twice the gain in log likelihood
};

/// How the people behind one outcome's fit were sampled.
struct Sampling {
  double events = 0;
  /// The events' mean weight, itself weighted. Weights alone multiply a variance by about this.
  double case_weight = 1;
  /// The number of clusters among the events, or fewer if their sizes or weights differ.
  double clusters = infinity;
  bool is_weighted = false;
};

struct TermTest {
  struct Term {
    double coefficient = not_a_number;
    /// It allows for weights, clusters and imputation.
    double standard_error = not_a_number;
    double degrees = infinity;  ///< of freedom of that error
  };

  std::vector<Term> terms;
  double likelihood_ratio = not_a_number;
  Index degrees = 0;  ///< the terms that could be tested
  double p = not_a_number;
};

/// Tests that the terms are all zero, from one fit or from one fit to each of several imputations.
///
/// The test is the likelihood ratio's, corrected where few expected events would make its p too small.
/// Weights, clusters and imputation divide it by the factor by which they raise the terms' variances (Rao and
/// Scott). Imputations are pooled by Rubin's rules.
TermTest test_terms(std::span<const TestedTerms> fits, const Sampling& sampling);

/// The 95% interval of a coefficient whose test gave `p`. For an indicator, `exposed_events` of the `events`
/// are among the ones; otherwise it is NaN. The interval is Wald's unless few events carry the term.
std::array<double, 2> coefficient_interval(const TermTest::Term& term, double p, double events,
                                           double exposed_events);

}  // namespace pansurv
