#pragma once

#include <array>

#include "analyses/coefficients/stored_notes.hpp"
#include "features/term_groups.hpp"
#include "fitting/model_support.hpp"

namespace pansurv {

/// A logarithm of a ratio with what may validly be said of it; NaN for what may not.
struct LogRatio {
  double estimate = not_a_number;
  std::array<double, 2> interval{not_a_number, not_a_number};
  double p = not_a_number;
  std::string note{};
};

/// The coefficients of a stored regression. Not collective.
class StoredRatios {
 public:
  /// `file` must outlive this. A fit without tests was `penalised`, or else chose its terms.
  StoredRatios(const FittedModel& file, bool penalised);

  const ModelSupport& support() const { return support_; }
  const std::vector<TermOrigin>& origins() const { return origins_; }
  bool is_tested() const { return !p_.empty(); }
  bool is_penalised() const { return penalised_; }
  /// The stored coefficient, whatever the notes say of it.
  double fitted(Index term, Index outcome) const { return coefficients_[cell(term, outcome)]; }
  bool uses(Index term, Index outcome) const { return uses_.empty() || uses_[cell(term, outcome)] != 0; }

  LogRatio of_term(Index term, Index outcome) const;
  /// Of a weighted sum of coefficients, with Wald's interval and test.
  LogRatio of_sum(std::span<const Index> terms, std::span<const double> weights, Index outcome) const;
  /// The likelihood ratio, degrees of freedom and p-value of a group's test.
  std::array<double, 3> joint_test(const TermGroup& group, Index outcome) const;
  /// The fewest people and events that any of these terms rests on.
  Basis basis_of(std::span<const Index> terms, Index outcome) const;

 private:
  Index cell(Index term, Index outcome) const { return term * std::ssize(support_.outcomes()) + outcome; }
  double coefficient(Index term, Index outcome) const;
  std::string why_untested(Index term, Index outcome) const;

  ModelSupport support_;
  StoredNotes notes_;
  bool penalised_;
  bool of_time_;
  std::vector<TermOrigin> origins_;
  std::vector<double> coefficients_, uses_, refit_intervals_, covariance_;
  std::vector<double> p_, errors_, degrees_, exposed_events_, cases_;
  /// The first release stored no tests, only these standard errors.
  std::vector<double> wald_errors_;
  std::array<std::vector<double>, 3> joint_;
};

}  // namespace pansurv
