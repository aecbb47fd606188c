#pragma once

#include "survival/risk_sets.hpp"
#include "survival/term_rows.hpp"

namespace pansurv {

/// One outcome's risk sets at given scores, for what needs the terms themselves: second derivatives and
/// residuals. A `design` has a row for each of the risk sets' people on this rank, who may be episodes, and
/// whatever takes one is collective.
class CoxSnapshot {
 public:
  struct People {
    explicit People(Index count) : ratio(count), first(count), last(count), event(count) {}

    std::vector<double> ratio;  ///< the hazard ratio, times the person's weight
    std::vector<int> first;     ///< at risk at event times first..last-1
    std::vector<int> last;
    std::vector<bool> event;
  };

  /// The two arrays are the sums of the ratios at each event time.
  CoxSnapshot(const RiskSets& risk_sets, Index outcome, People people, const double* at_risk,
              const double* of_events);

  /// The Hessian of the loss by the coefficients. Each event time may have a factor, which is not negative.
  Matrix<double> information(const TermRows& design, std::span<const double> time_factors = {}) const;
  /// Each person's weighted share of the gradient of the log likelihood, summed over their episodes. With
  /// a factor for each event time, it is the gradient by the coefficients of the terms times that factor.
  Matrix<double> score_residuals(const TermRows& design, std::span<const double> time_factors = {}) const;
  /// For each event time, the sum of its events' weighted Schoenfeld residuals.
  Matrix<double> schoenfeld_residuals(const TermRows& design) const;

  /// For a subdistribution hazard: a person's ratio times their OfOutcome::retention.
  double retained_ratio(Index person) const {
    return retained_ratios_.empty() ? 0 : retained_ratios_[person];
  }
  /// Row t sums the hazard from event time t on, with OfOutcome::uncensored as a factor. The first column is
  /// that sum, and the others have the risk sets' means of the terms as a further factor.
  Matrix<double> later_hazard(const TermRows& design) const { return later(increments(means_of(design))); }

 private:
  /// Sums over the d tied events l of a time, each times their mean weight. Here f is 0 for Breslow or l/d
  /// for Efron, and u = S / (S - f D). The mean of the terms that event l meets is u (S1 - f D1) / S.
  struct TieSums {
    double at_risk = 0;  ///< S
    double u = 0;
    double fu = 0;
    double uu = 0;
    double fuu = 0;
    double ffuu = 0;
  };

  Index times() const { return std::ssize(ties_); }
  template <class Terms>
  void add_moments(Index person, const Terms& terms, Matrix<double>& moments) const;
  void finish_means(Matrix<double>& moments) const;
  Matrix<double> means_of(const TermRows& design) const;
  Matrix<double> increments(const Matrix<double>& means) const;
  Matrix<double> earlier(const Matrix<double>& increments) const;
  Matrix<double> later(const Matrix<double>& increments) const;
  Eigen::RowVectorXd mean_at(Index time, const Matrix<double>& means) const;

  const RiskSets* risk_sets_;
  const RiskSets::OfOutcome* outcome_;
  People people_;
  std::vector<double> retained_ratios_;
  std::vector<TieSums> ties_;
};

}  // namespace pansurv
