#include "analyses/coefficients/stored_ratios.hpp"

#include <algorithm>
#include <cmath>

#include "stats/statistics.hpp"
#include "stats/term_test.hpp"

namespace pansurv {

StoredRatios::StoredRatios(const FittedModel& file, bool penalised)
    : support_(file),
      notes_(file, Split::no_fold, true),
      penalised_(penalised),
      of_time_(file.has("ratio") && file.read<std::string>("ratio").at(0) == "time") {
  origins_ = term_origins(file.term_names());
  const auto read = [&](const std::string& name) {
    return file.has(name) ? file.read<double>(name) : std::vector<double>();
  };
  coefficients_ = read("coefficients");
  uses_ = read("uses");
  if (penalised) refit_intervals_ = read("refits/interval");
  p_ = read("tests/p");
  errors_ = read("tests/standard_errors");
  if (!penalised && !file.has("notes/kind") && !file.has("selection")) wald_errors_ = read("standard_errors");
  degrees_ = read("tests/degrees");
  exposed_events_ = read("tests/exposed_events");
  cases_ = read("tests/cases");
  joint_ = {read("tests/joint_chi_squared"), read("tests/joint_degrees"), read("tests/joint_p")};
  if (is_tested() && file.has("preprocessing/contrasts")) covariance_ = read("covariance");
}

double StoredRatios::coefficient(Index term, Index outcome) const {
  for (const Index about : {term, FitNotes::all}) {
    const FitNote* const note = notes_.about(outcome, about);
    if (note != nullptr && (note->kind == NoteKind::diverging || note->kind == NoteKind::not_converged))
      return not_a_number;
  }
  return coefficients_[cell(term, outcome)];
}

std::string StoredRatios::why_untested(Index term, Index outcome) const {
  if (is_tested())
    return std::isnan(degrees_[cell(term, outcome)]) ? "no interval or p-value: fewer events than terms" : "";
  return penalised_ ? "no interval or p-value: the penalty shrinks the ratio"
                    : "no interval or p-value: the same people chose the terms; confirm them by a scan of "
                      "the test participants";
}

LogRatio StoredRatios::of_term(Index term, Index outcome) const {
  const Index at = cell(term, outcome);
  LogRatio found{.estimate = coefficient(term, outcome), .note = why_untested(term, outcome)};
  if (!refit_intervals_.empty()) {
    found.interval = {refit_intervals_[2 * at], refit_intervals_[2 * at + 1]};
    found.note = "penalised: the interval is the range of the refits, which are all shrunk alike";
  }
  if (!wald_errors_.empty()) {
    const double error = wald_errors_[at];
    found.interval = {found.estimate - z_95 * error, found.estimate + z_95 * error};
    found.p = normal_p(found.estimate / error);
    found.note = "Wald's, from the training participants, as version 0.1.0 gave it; `pansurv fit` renews it";
  }
  if (!is_tested()) return found;
  found.p = p_[at];
  // A longer time is a lower hazard, and the interval's skew follows the hazard.
  const double sign = of_time_ ? -1 : 1;
  const std::array<double, 2> limits = coefficient_interval(
      {sign * found.estimate, errors_[at], degrees_[at]}, found.p, cases_[outcome], exposed_events_[at]);
  found.interval = of_time_ ? std::array{-limits[1], -limits[0]} : limits;
  return found;
}

LogRatio StoredRatios::of_sum(std::span<const Index> terms, std::span<const double> weights,
                              Index outcome) const {
  constexpr double ample_events = 10;
  if (terms.empty()) return {0, {0, 0}, not_a_number, "the reference"};
  LogRatio found{.estimate = 0, .note = why_untested(terms.front(), outcome)};
  for (std::size_t t = 0; t < terms.size(); ++t)
    found.estimate += weights[t] * coefficient(terms[t], outcome);
  if (std::isnan(found.estimate)) return {.note = "no estimate for one of its terms; see hazard_ratios.csv"};
  if (!found.note.empty()) return found;
  if (covariance_.empty()) {
    found.note =
        "no interval: the covariances of so many terms and outcomes are not kept; list fewer outcomes";
    return found;
  }
  const Index count = std::ssize(origins_);
  const double* covariance = &covariance_[outcome * count * count];
  double variance = 0;
  double widening = 1;
  double degrees = infinity;
  for (std::size_t t = 0; t < terms.size(); ++t) {
    const Index at = cell(terms[t], outcome);
    if (std::min(exposed_events_[at], cases_[outcome] - exposed_events_[at]) < ample_events) {
      found.note = "no interval or p-value: a level has under ten events";
      return found;
    }
    for (std::size_t u = 0; u < terms.size(); ++u)
      variance += weights[t] * weights[u] * covariance[terms[t] * count + terms[u]];
    // Few clusters or events make a term's error larger than its sandwich.
    widening = std::max(widening, errors_[at] / std::sqrt(covariance[terms[t] * (count + 1)]));
    degrees = std::min(degrees, degrees_[at]);
  }
  const double error = widening * std::sqrt(variance);
  const double margin = student_quantile(0.975, degrees) * error;
  found.interval = {found.estimate - margin, found.estimate + margin};
  found.p = terms.size() == 1 ? p_[cell(terms.front(), outcome)] : student_p(found.estimate / error, degrees);
  return found;
}

std::array<double, 3> StoredRatios::joint_test(const TermGroup& group, Index outcome) const {
  if (!is_tested()) return {not_a_number, not_a_number, not_a_number};
  const Index at = cell(group.terms.front(), outcome);
  return {joint_[0][at], joint_[1][at], joint_[2][at]};
}

Basis StoredRatios::basis_of(std::span<const Index> terms, Index outcome) const {
  Basis basis = support_.of_outcome(outcome);
  for (const Index term : terms) {
    const Basis own = support_.of_term(term, outcome);
    basis.group = std::min(basis.group, own.group);
    basis.cell = std::min(basis.cell, own.cell);
  }
  return basis;
}

}  // namespace pansurv
