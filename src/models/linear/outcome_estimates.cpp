#include "models/linear/outcome_estimates.hpp"

#include <algorithm>
#include <cmath>

#include "models/linear/linear_model.hpp"

namespace pansurv {
namespace {

/// Notes what went wrong with one outcome's terms, and blanks the dropped ones.
void report_terms(NewtonFit& fit, Index outcome, const Encoder& encoder, FitNotes& notes) {
  if (!fit.converged) notes.add(outcome, FitNotes::all, NoteKind::not_converged);
  for (Index term = 0; term < encoder.terms(); ++term) {
    const TermState state = encoder.deviations()[term] > 0 ? fit.states[term] : TermState::constant;
    if (state == TermState::estimated) continue;
    if (state == TermState::diverging) {
      notes.add(outcome, term, NoteKind::diverging);
      continue;
    }
    fit.coefficients[term] = not_a_number;
    notes.add(outcome, term, state == TermState::constant ? NoteKind::constant : NoteKind::collinear);
  }
}

std::vector<TermTest> tests_of(const std::vector<OutcomeEstimate>& fits,
                               const std::vector<std::vector<Index>>& sets) {
  std::vector<TermTest> tests;
  if (std::ranges::any_of(fits, [](const OutcomeEstimate& one) { return one.likelihood_ratios.empty(); }))
    return tests;
  std::vector<TestedTerms> tested(fits.size());
  for (std::size_t s = 0; s < sets.size(); ++s) {
    for (std::size_t m = 0; m < fits.size(); ++m) {
      tested[m] = {{}, fits[m].likelihood_ratios[s]};
      for (const Index term : sets[s]) tested[m].terms.push_back(fits[m].terms[term]);
    }
    tests.push_back(test_terms(tested, fits.front().sampling));
  }
  return tests;
}

/// The mean factor by which weights and clusters raise the terms' variances; 1 if they do not.
double design_effect_of(const std::vector<TermEstimate>& terms) {
  double sum = 0, count = 0;
  for (const TermEstimate& term : terms) {
    const double factor = term.robust_variance / term.variance;
    if (!std::isfinite(factor)) continue;
    sum += factor;
    ++count;
  }
  return sum > count ? sum / count : 1;
}

/// Under "tests", all [terms, outcomes]. A group's test is in the row of its first term.
void store_tests(const OutcomeEstimates& estimates, const FitJob& job, Archive& stored) {
  const Index terms = job.encoder.terms();
  const std::vector<std::vector<Index>> sets = tested_sets(job.encoder);
  std::map<std::string, Matrix<double>> grids;
  for (const char* name :
       {"p", "standard_errors", "degrees", "exposed_events", "joint_chi_squared", "joint_degrees", "joint_p"})
    grids[name].setConstant(terms, job.outcomes.size(), not_a_number);
  std::vector<double> cases(job.outcomes.size(), not_a_number), design_effects(job.outcomes.size(), 1);
  for (const auto& [k, estimate] : estimates.of_outcome) {
    cases[k] = estimate.sampling.events;
    design_effects[k] = design_effect_of(estimate.terms);
    for (Index s = 0; s < std::ssize(estimate.tests); ++s) {
      const TermTest& test = estimate.tests[s];
      const Index term = sets[s].front();
      if (s < terms) {
        grids["p"](term, k) = test.p;
        grids["standard_errors"](term, k) =
            test.terms.front().standard_error / job.encoder.deviations()[term];
        grids["degrees"](term, k) = test.terms.front().degrees;
        grids["exposed_events"](term, k) = estimate.exposed_events[term];
      } else {
        grids["joint_chi_squared"](term, k) = test.likelihood_ratio;
        grids["joint_degrees"](term, k) = static_cast<double>(test.degrees);
        grids["joint_p"](term, k) = test.p;
      }
    }
  }
  for (const auto& [name, grid] : grids) stored.put_matrix("tests/" + name, grid);
  stored.put("tests/cases", cases);
  stored.put("tests/design_effect", design_effects);
}

/// [outcomes, terms, terms], per original unit, and NaN for a term without a standard error.
void store_covariances(const OutcomeEstimates& estimates, const FitJob& job, const Matrix<double>& errors,
                       Archive& stored) {
  const Index terms = job.encoder.terms();
  std::vector<double> values(job.outcomes.size() * terms * terms, not_a_number);
  for (const auto& [k, estimate] : estimates.of_outcome) {
    if (estimate.covariance.size() == 0) continue;
    std::vector<double> units = job.encoder.deviations();
    for (Index term = 0; term < terms; ++term)
      units[term] = std::isnan(errors(k, term)) ? not_a_number : units[term];
    const double* standardised = estimate.covariance.data();
    for (Index cell = 0; cell < terms * terms; ++cell)
      values[k * terms * terms + cell] = standardised[cell] / (units[cell / terms] * units[cell % terms]);
  }
  stored.put("covariance", std::move(values), {job.outcomes.size(), terms, terms});
}

}  // namespace

void OutcomeEstimate::set_fit(NewtonFit whole, Index own_columns, Index terms) {
  own = whole.coefficients.head(own_columns);
  fit.coefficients = whole.coefficients.segment(own_columns, terms);
  fit.standard_errors = whole.standard_errors.segment(own_columns, terms);
  fit.states.assign(whole.states.begin() + own_columns, whole.states.begin() + own_columns + terms);
  fit.loss = whole.loss;
  // The second of a model's own columns is the scale of a distribution of time.
  fit.converged = whole.converged && (own_columns < 2 || whole.states[1] == TermState::estimated);
}

std::vector<std::vector<Index>> tested_sets(const Encoder& encoder) {
  std::vector<std::vector<Index>> sets;
  for (Index term = 0; term < encoder.terms(); ++term) sets.push_back({term});
  for (TermGroup& group : term_groups(encoder.origins())) sets.push_back(std::move(group.terms));
  return sets;
}

bool keeps_covariance(const FitJob& job) {
  constexpr Index most_cells = Index{1} << 25;
  return job.training.follow_up.outcomes() * job.encoder.terms() * job.encoder.terms() <= most_cells;
}

OutcomeEstimate pooled(std::vector<OutcomeEstimate> fits, const std::vector<std::vector<Index>>& sets) {
  OutcomeEstimate all = fits.front();
  all.tests = tests_of(fits, sets);
  if (fits.size() == 1) return all;
  const auto count = static_cast<double>(fits.size());
  const auto average = [&](auto part) {
    part(all) *= 0;
    for (OutcomeEstimate& one : fits) part(all) += part(one) / count;
  };
  average([](OutcomeEstimate & e) -> auto& { return e.fit.coefficients; });
  average([](OutcomeEstimate & e) -> auto& { return e.own; });
  average([](OutcomeEstimate & e) -> auto& { return e.fit.loss; });
  average([](OutcomeEstimate & e) -> auto& { return e.multiple; });
  for (const OutcomeEstimate& one : fits) {
    all.fit.converged = all.fit.converged && one.fit.converged;
    for (std::size_t term = 0; term < all.fit.states.size(); ++term)
      all.fit.states[term] = std::max(all.fit.states[term], one.fit.states[term]);
    if (one.variances.size() > 0) continue;
    all.variances.resize(0);
    all.covariance.resize(0, 0);
  }
  if (all.variances.size() == 0) return all;
  average([](OutcomeEstimate & e) -> auto& { return e.variances; });
  average([](OutcomeEstimate & e) -> auto& { return e.covariance; });
  for (const OutcomeEstimate& one : fits) {
    const Eigen::RowVectorXd offset =
        (one.multiple * one.fit.coefficients - all.multiple * all.fit.coefficients) *
        std::sqrt((1 + 1 / count) / (count - 1));
    all.variances += offset.cwiseAbs2();
    for (Index term = 0; term < all.covariance.rows(); ++term)
      all.covariance.row(term) += offset[term] * offset;
  }
  return all;
}

Archive OutcomeEstimates::archive(const FitJob& job, bool with_errors) const {
  Matrix<double> coefficients =
      Matrix<double>::Constant(job.outcomes.size(), job.encoder.terms(), not_a_number);
  Matrix<double> errors = coefficients;
  std::vector<double> likelihoods(job.outcomes.size(), not_a_number);
  std::vector<double> likelihood_ratios = likelihoods;
  FitNotes all_notes = notes;
  for (const auto& [k, estimate] : of_outcome) {
    NewtonFit fit = estimate.fit;
    report_terms(fit, job.outcomes.begin + k, job.encoder, all_notes);
    coefficients.row(k) = fit.coefficients;
    for (Index term = 0; term < estimate.variances.size(); ++term) {
      if (!std::isnan(fit.standard_errors[term])) errors(k, term) = std::sqrt(estimate.variances[term]);
    }
    likelihoods[k] = -fit.loss;
    likelihood_ratios[k] = 2 * (estimate.null_loss - fit.loss);
  }
  Archive stored;
  store_coefficients(stored, coefficients, job.encoder);
  stored.put("log_likelihood", likelihoods);
  all_notes.store_in(stored);
  if (!with_errors) return stored;
  stored.put_matrix("standard_errors", per_original_unit(errors, job.encoder));
  stored.put("likelihood_ratio", likelihood_ratios);
  const bool fitted_nothing = of_outcome.empty() && job.outcomes.size() == job.training.follow_up.outcomes();
  if (keeps_covariance(job) && !fitted_nothing) store_covariances(*this, job, errors, stored);
  if (job.tests_terms) store_tests(*this, job, stored);
  return stored;
}

}  // namespace pansurv
