#include "models/linear/regression.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "models/linear/episode_terms.hpp"
#include "models/linear/hopeless_fits.hpp"

namespace pansurv {
namespace {

/// Fits a job's outcomes on one design.
class DesignFit {
 public:
  DesignFit(const FitJob& job, Regression& regression, const Sandwich* sandwich,
            const std::vector<TermShape>& shapes, SolvableDesign& solvable)
      : job_(job),
        regression_(regression),
        sandwich_(sandwich),
        solvable_(solvable),
        loss_(regression.loss_on(solvable.design)),
        own_(regression.setting.own),
        shapes_(solvable.design.features()),
        ratios_(loss_, job.training.people, shapes_, sets_) {
    std::ranges::copy(shapes, shapes_.begin() + own_);
    if (job.tests_terms) sets_ = tested_sets(job.encoder);
    for (std::vector<Index>& set : sets_) {
      for (Index& term : set) term += own_;
    }
  }

  /// A gradient costs a small part of a Hessian, so gradients do the walking and Newton's method the last
  /// step.
  std::map<Index, OutcomeEstimate> run(const std::vector<Index>& outcomes) {
    const QuasiNewton::Solution near = solvable_.quasi_newton.minimise(loss_, outcomes, {1e-14, 16});
    const auto second_order = [&](std::span<const Index> asked, const Matrix<double>& coefficients,
                                  std::vector<Matrix<double>>& hessians) {
      return regression_.with_hessians(asked, coefficients, hessians);
    };
    const ConcludeFit concluded = [&](Index k, const NewtonFit& fit, Matrix<double> covariance) {
      conclude(k, fit, std::move(covariance));
    };
    std::vector<NewtonFit> fits = newton(second_order, outcomes, near.coefficients, regression_.setting.ridge,
                                         is_refit(job_) ? ConcludeFit() : concluded);
    ratios_.finish();
    for (std::size_t j = 0; j < fits.size(); ++j) {
      OutcomeEstimate& estimate = found_[outcomes[j]];
      estimate.set_fit(std::move(fits[j]), own_, job_.encoder.terms());
      estimate.null_loss = near.first_loss[j];
    }
    return std::move(found_);
  }

 private:
  void conclude(Index k, const NewtonFit& fit, Matrix<double> covariance) {
    const Index terms = job_.encoder.terms();
    OutcomeEstimate& estimate = found_[k];
    regression_.inspect(k, fit, covariance);
    Matrix<double> reported = covariance;
    const double multiple = regression_.to_reported(k, fit, reported);
    const Vector<double> by_hessian = reported.diagonal();
    if (sandwich_ != nullptr) {
      reported = sandwich_->covariance(regression_.influences(k, fit.coefficients), covariance);
      regression_.to_reported(k, fit, reported);
    }
    estimate.multiple = multiple;
    estimate.variances = reported.diagonal().segment(own_, terms).transpose();
    if (keeps_covariance(job_)) estimate.covariance = reported.block(own_, own_, terms, terms);
    if (!job_.tests_terms) return;

    const std::vector<double> exposed = count_cases(k, estimate.sampling);
    estimate.exposed_events.assign(exposed.begin() + own_, exposed.begin() + own_ + terms);
    for (Index j = own_; j < own_ + terms; ++j) {
      TermEstimate& term = estimate.terms.emplace_back();
      term.spacing = shapes_[j].spacing / std::abs(multiple);
      term.skew = shapes_[j].skew / multiple;
      term.null_information = loss_.curvature(k) / (multiple * multiple);
      if (fit.states[j] == TermState::diverging) term.coefficient = multiple * fit.coefficients[j] * infinity;
      if (fit.states[j] != TermState::estimated) continue;
      term.coefficient = multiple * fit.coefficients[j];
      term.variance = by_hessian[j];
      if (sandwich_ != nullptr) term.robust_variance = reported(j, j);
    }
    if (estimate.sampling.events < static_cast<double>(terms)) return;
    ratios_.add({k, fit, std::move(covariance), estimate.sampling.events, exposed,
                 [&estimate](const std::vector<double>& ratios) { estimate.likelihood_ratios = ratios; }});
  }

  /// Returns the cases with the higher value of each term that has two, and NaN for other terms.
  std::vector<double> count_cases(Index k, Sampling& sampling) const {
    const TermRows rows = solvable_.design.rows();
    const std::vector<double>& weights = regression_.setting.weights;
    std::vector<double> exposed(shapes_.size());
    std::vector<double> sums(3);
    std::vector<int> cases = regression_.cases(k);
    if (!weights.empty()) std::erase_if(cases, [&](int person) { return weights[person] == 0; });
    std::vector<double> case_weights;
    for (int& person : cases) {
      const double weight = case_weights.emplace_back(weights.empty() ? 1 : weights[person]);
      sums = {sums[0] + 1, sums[1] + weight, sums[2] + weight * weight};
      const Eigen::RowVectorXd row = rows.row(person);
      for (Index j = 0; j < row.size(); ++j) exposed[j] += row[j] > shapes_[j].midpoint ? 1 : 0;
      person = static_cast<int>(rows.person_of(person));
    }
    job_.comm.sum(exposed);
    job_.comm.sum(sums);
    for (std::size_t j = 0; j < exposed.size(); ++j) {
      if (std::isnan(shapes_[j].midpoint)) exposed[j] = not_a_number;
    }
    sampling = {sums[0], sums[2] / sums[1],
                sandwich_ != nullptr ? sandwich_->effective_clusters(cases, case_weights) : infinity,
                job_.comm.any(!weights.empty())};
    return exposed;
  }

  const FitJob& job_;
  Regression& regression_;
  const Sandwich* sandwich_;
  SolvableDesign& solvable_;
  LinearLoss& loss_;
  Index own_;
  std::vector<TermShape> shapes_;
  std::vector<std::vector<Index>> sets_;
  LikelihoodRatios ratios_;
  std::map<Index, OutcomeEstimate> found_;
};

/// The outcomes that are worth fitting. The others that have events get a note.
std::vector<Index> outcomes_to_fit(const FitJob& job, const Regression& regression, const LinearLoss& loss,
                                   FitNotes& notes) {
  const std::vector<OutcomeCounts> counts =
      count_outcomes(job.comm, part_of(job.training.follow_up, job.outcomes));
  const auto terms =
      std::ranges::count_if(job.encoder.deviations(), [](double deviation) { return deviation > 0; });
  std::vector<Index> outcomes;
  for (Index k = 0; k < job.outcomes.size(); ++k) {
    if (counts[k].events == 0) continue;
    if (!(loss.curvature(k) > 0)) {
      notes.add(job.outcomes.begin + k, FitNotes::all, NoteKind::not_fitted, regression.why_unfitted(k));
    } else if (regression.setting.ridge == 0 && is_hopeless(terms, counts[k].events)) {
      notes.add(
          job.outcomes.begin + k, FitNotes::all, NoteKind::not_fitted,
          fmt::format("it has fewer events than the model's {} terms; use fewer terms, or a penalty", terms));
    } else {
      outcomes.push_back(k);
    }
  }
  return outcomes;
}

/// Every fit starts at the model without terms, unless that has a shape to fit as well as an intercept. This
/// gives the least loss of such a model, by outcome.
std::map<Index, double> losses_of_shapes_alone(const FitJob& job, Index own, LinearLoss& without_terms,
                                               const std::vector<Index>& outcomes) {
  if (own < 2 || is_refit(job)) return {};
  const QuasiNewton::Solution found = QuasiNewton(job.comm, Matrix<float>::Identity(own, own), 0)
                                          .minimise(without_terms, outcomes, {1e-3, 60});
  std::map<Index, double> losses;
  for (std::size_t j = 0; j < outcomes.size(); ++j)
    losses[outcomes[j]] = found.converged[j] ? found.loss[j] : not_a_number;
  return losses;
}

void allow_for_filling(const FillingErrors& errors, OutcomeEstimate& estimate) {
  if (estimate.terms.empty()) return;
  Eigen::RowVectorXd coefficients(estimate.terms.size());
  std::ranges::transform(estimate.terms, coefficients.begin(), &TermEstimate::coefficient);
  const double variance = errors.variance(coefficients);
  for (Index j = 0; j < coefficients.size(); ++j) {
    const double added = variance * errors.share_of(j);
    add_variance(estimate.terms[j], added);
    estimate.variances[j] += added;
    if (estimate.covariance.size() > 0) estimate.covariance(j, j) += added;
  }
}

/// A standardised term's skew is the root of the number of people if one of them has all of its variance.
void note_extreme_values(const FitJob& job, const std::vector<TermShape>& shapes, FitNotes& notes) {
  constexpr Index few_people = 200;
  if (job.training.people < few_people || job.outcomes.begin > 0) return;
  for (Index term = 0; term < std::ssize(shapes); ++term) {
    const TermShape& shape = shapes[term];
    if (std::isnan(shape.midpoint) && 2 * shape.skew * shape.skew > static_cast<double>(job.training.people))
      notes.add(
          FitNotes::all, term, NoteKind::remark,
          "an extreme value has most of this term's variance, and can decide its ratio; look for a mistyped "
          "value or a code for missing");
  }
}

}  // namespace

OutcomeEstimates fit_regression(const FitJob& job, Regression& regression,
                                const std::optional<Sandwich>& sandwich) {
  OutcomeEstimates estimates;
  const Index own = regression.setting.own;
  Design<double> intercept(Matrix<double>::Identity(1, own).replicate(std::ssize(job.training.rows), 1));
  LinearLoss& without_terms = regression.loss_on(intercept);
  const std::vector<Index> outcomes = outcomes_to_fit(job, regression, without_terms, estimates.notes);
  if (outcomes.empty()) return estimates;
  const std::map<Index, double> null_losses = losses_of_shapes_alone(job, own, without_terms, outcomes);
  auto& terms = job.prepared.get<RegressionTerms>(job, regression.setting);
  std::map<Index, std::vector<OutcomeEstimate>> by_imputation;
  terms.for_designs(job, regression.setting, [&](SolvableDesign& design) {
    for (auto& [k, estimate] :
         DesignFit(job, regression, sandwich ? &*sandwich : nullptr, terms.shapes(), design).run(outcomes))
      by_imputation[k].push_back(std::move(estimate));
  });
  std::map<std::vector<Index>, std::vector<Index>> by_slopes;
  for (const auto& [k, fits] : by_imputation)
    by_slopes[terms.slopes_needed(fits.front().fit.coefficients, fits.front().sampling.events)].push_back(k);
  by_slopes.erase(std::vector<Index>());
  for (const auto& [slopes, some] : by_slopes) {
    SolvableDesign design(job.comm, terms.with_slopes(own, slopes), own, 0);
    for (auto& [k, estimate] :
         DesignFit(job, regression, sandwich ? &*sandwich : nullptr, terms.shapes(), design).run(some))
      by_imputation[k].front() = std::move(estimate);
  }
  note_extreme_values(job, terms.shapes(), estimates.notes);
  const std::vector<std::vector<Index>> sets =
      job.tests_terms ? tested_sets(job.encoder) : std::vector<std::vector<Index>>();
  for (auto& [k, fits] : by_imputation) {
    allow_for_filling(terms.filling_errors(), fits.front());
    estimates.of_outcome.emplace(k, pooled(std::move(fits), sets));
  }
  for (const auto& [k, loss] : null_losses) estimates.of_outcome.at(k).null_loss = loss;
  return estimates;
}

void note_weightless_outcomes(const FitJob& job, const LinearLoss& loss, FitNotes& notes) {
  const std::vector<OutcomeCounts> counts =
      count_outcomes(job.comm, part_of(job.training.follow_up, job.outcomes));
  for (Index k = 0; k < job.outcomes.size(); ++k) {
    if (counts[k].events > 0 && loss.curvature(k) == 0 &&
        !notes.has(job.outcomes.begin + k, NoteKind::not_fitted))
      notes.add(job.outcomes.begin + k, FitNotes::all, NoteKind::not_fitted, no_weighted_events);
  }
}

std::optional<Sandwich> sandwich_of(const FitJob& job, const std::string& cluster, bool robust) {
  if (is_refit(job)) return std::nullopt;
  if (!cluster.empty()) return Sandwich(job.comm, annotation_of(job, job.training.rows, cluster, "cluster"));
  if (job.has_valid_errors && job.comm.any(!job.training.clusters.empty()))
    return Sandwich(job.comm, job.training.clusters);
  if (!robust) return std::nullopt;
  // A person with several events is one cluster of them.
  if (episodes_of(job, job.training) != nullptr)
    return Sandwich(job.comm, std::vector<double>(job.training.rows.begin(), job.training.rows.end()));
  return Sandwich(job.comm, std::vector(job.training.rows.size(), not_a_number));
}

}  // namespace pansurv
