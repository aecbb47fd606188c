#include "models/cox.hpp"

#include <cmath>
#include <map>

#include "solvers/linear_cox.hpp"
#include "solvers/newton.hpp"
#include "solvers/quasi_newton.hpp"

namespace pansurv {
namespace {

/// Numbers the combinations of the columns' values from 0, for this rank's people. Missing is a value of its
/// own.
std::vector<int> strata_of(const FitJob& job, const std::vector<std::string>& columns) {
  if (columns.empty()) return {};
  std::vector<int> strata(job.cohort.people());
  for (const std::string& name : columns) {
    const std::vector<double> values =
        job.cohort.whole_column(job.comm, job.cohort.outline().column_named(name, job.label + ": strata"));
    std::map<std::pair<int, double>, int> numbers;
    for (std::size_t i = 0; i < strata.size(); ++i) {
      const std::pair key{strata[i], std::isnan(values[i]) ? infinity : values[i]};
      strata[i] = numbers.emplace(key, numbers.size()).first->second;
    }
  }
  std::vector<int> mine;
  for (const Index row : job.training.rows) mine.push_back(strata[row]);
  return mine;
}

/// What all the outcomes of one fit share.
template <class T>
struct CoxProblem {
  CoxProblem(const FitJob& job, const std::vector<std::string>& strata, double ridge)
      : risk_sets(job.comm,
                  Timeline(job.comm, job.training.follow_up, job.time.scale, strata_of(job, strata)),
                  job.time.ties, job.training.weights),
        design(job.terms_of<T>(job.training)),
        loss(design, risk_sets),
        quasi_newton(job.comm, design.covariance(job.comm), ridge) {}

  RiskSets risk_sets;
  Design<T> design;
  LinearCox<T> loss;
  QuasiNewton quasi_newton;
};

/// Fits the job's outcomes that have events, and lists them in `fitted`.
template <class T>
std::vector<NewtonFit> fit_outcomes(const FitJob& job, const std::vector<std::string>& strata, double ridge,
                                    std::vector<Index>& fitted) {
  if (!job.prepared) job.prepared = std::make_shared<CoxProblem<T>>(job, strata, ridge);
  auto& problem = *static_cast<CoxProblem<T>*>(job.prepared.get());
  for (Index k = job.outcomes.begin; k < job.outcomes.end; ++k) {
    if (problem.risk_sets.outcome(k).events > 0) fitted.push_back(k);
  }
  if constexpr (std::is_same_v<T, double>) {
    // A gradient costs a small part of a Hessian, so gradients do the walking and Newton's method the last
    // step.
    const QuasiNewton::Solution near = problem.quasi_newton.minimise(problem.loss, fitted, {1e-14, 16});
    const auto second_order = [&](std::span<const Index> outcomes, const Matrix<double>& coefficients,
                                  std::vector<Matrix<double>>& hessians) {
      return problem.loss.evaluate(outcomes, coefficients, hessians);
    };
    return newton(second_order, fitted, near.coefficients, ridge);
  } else {
    // This leaves all coefficients together within about 3% of one standard error of the optimum.
    const QuasiNewton::Solution found = problem.quasi_newton.minimise(problem.loss, fitted, {1e-3, 300});
    std::vector<NewtonFit> fits;
    for (Index j = 0; j < std::ssize(fitted); ++j) {
      fits.push_back({found.coefficients.row(j),
                      {},
                      std::vector<TermState>(job.encoder.terms()),
                      found.loss[j],
                      found.converged[j]});
    }
    return fits;
  }
}

/// Notes what went wrong with one outcome's terms, and blanks the dropped ones.
void report_terms(NewtonFit& fit, Index outcome, const Encoder& encoder, FitNotes& notes) {
  if (!fit.converged) notes.add(outcome, FitNotes::all, "did not converge; a ridge would help");
  for (Index term = 0; term < encoder.terms(); ++term) {
    const TermState state = encoder.deviations()[term] > 0 ? fit.states[term] : TermState::constant;
    if (state == TermState::estimated) continue;
    if (state == TermState::diverging) {
      notes.add(outcome, term, "diverging: the coefficient has no finite estimate");
      continue;
    }
    fit.coefficients[term] = not_a_number;
    notes.add(outcome, term,
              state == TermState::constant ? "dropped: constant among those at risk"
                                           : "dropped: collinear with earlier terms");
  }
}

}  // namespace

void CoxModel::declare(Keys& keys) {
  keys.add("ridge", ridge_,
           "Adds `ridge`/2 times the sum of the squared standardised coefficients to the loss.")
      .at_least(0);
  keys.add("strata", strata_, "Columns whose combinations each get a baseline hazard of their own.");
  keys.choice("standard_errors", standard_errors_, {"auto", "yes", "no"},
              "With a ridge, whether to form each outcome's Hessian for them; `auto` does up to 100 terms. "
              "Without a ridge they always come.");
}

bool CoxModel::forms_hessians(Index terms) const {
  return ridge_ == 0 || standard_errors_ == Wanted::yes ||
         (standard_errors_ == Wanted::automatic && terms <= 100);
}

Archive CoxModel::fit(const FitJob& job) const {
  const Index terms = job.encoder.terms();
  const bool exact = forms_hessians(terms);
  std::vector<Index> fitted;
  std::vector<NewtonFit> fits = exact ? fit_outcomes<double>(job, strata_, ridge_, fitted)
                                      : fit_outcomes<float>(job, strata_, ridge_, fitted);

  Matrix<double> coefficients = Matrix<double>::Constant(job.outcomes.size(), terms, not_a_number);
  Matrix<double> errors = coefficients;
  std::vector<double> likelihoods(job.outcomes.size(), not_a_number);
  FitNotes notes;
  for (std::size_t j = 0; j < fits.size(); ++j) {
    const Index row = fitted[j] - job.outcomes.begin;
    report_terms(fits[j], fitted[j], job.encoder, notes);
    coefficients.row(row) = fits[j].coefficients;
    if (exact) errors.row(row) = fits[j].standard_errors;
    likelihoods[row] = -fits[j].loss;
  }

  Archive fit;
  store_coefficients(fit, coefficients, job.encoder);
  if (exact) fit.put_matrix("standard_errors", per_original_unit(errors, job.encoder));
  fit.put("log_likelihood", likelihoods);
  notes.store_in(fit);
  return fit;
}

}  // namespace pansurv
