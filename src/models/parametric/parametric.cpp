#include "models/parametric/parametric.hpp"

#include "models/linear/regression.hpp"
#include "models/penalised/lasso_paths.hpp"
#include "solvers/linear_likelihood.hpp"
#include "survival/risk_sets.hpp"

namespace pansurv {
namespace {

template <class T>
std::string why_no_labels(const LinearLikelihood<T>& loss, Index outcome) {
  return fmt::format("no {} among the training participants who count",
                     loss.origin(outcome).start.cases > 0 ? "controls" : "cases");
}

/// Of outcomes that have events, but that a logistic regression cannot fit.
template <class T>
FitNotes notes_on_labels(const FitJob& job, const LinearLikelihood<T>& loss) {
  const std::vector<OutcomeCounts> counts =
      count_outcomes(job.comm, part_of(job.training.follow_up, job.outcomes));
  FitNotes notes;
  for (Index k = 0; k < job.outcomes.size(); ++k) {
    if (loss.curvature(k) > 0 || counts[k].events == 0) continue;
    notes.add(job.outcomes.begin + k, FitNotes::all, NoteKind::not_fitted, why_no_labels(loss, k));
  }
  return notes;
}

/// From intercepts where the standardised terms are zero to those where the stored coefficients' terms are.
void store_intercepts(Archive& fit, std::vector<double> intercepts, const Encoder& encoder) {
  const auto coefficients = fit.matrix<Matrix<double>>("coefficients");
  for (Index term = 0; term < coefficients.rows(); ++term) {
    for (Index k = 0; k < coefficients.cols(); ++k) {
      if (!std::isnan(coefficients(term, k))) intercepts[k] -= coefficients(term, k) * encoder.means()[term];
    }
  }
  fit.put("intercept", std::move(intercepts));
}

void store_log_odds(Archive& fit, const std::vector<double>& intercepts, const Encoder& encoder) {
  fit.put("state/offsets", intercepts);
  fit.put_scalar("ratio", std::string("odds"));
  store_intercepts(fit, intercepts, encoder);
}

class LikelihoodRegression : public Regression {
 public:
  LikelihoodRegression(const Communicator& comm, RegressionSetting given, Likelihood likelihood)
      : Regression(std::move(given)),
        no_design_(Matrix<double>()),
        loss_(comm, no_design_, std::move(likelihood)) {}

  LinearLoss& loss_on(Design<double>& design) override {
    loss_.use(design);
    return loss_;
  }
  LinearLoss::Evaluation with_hessians(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                                       std::vector<Matrix<double>>& hessians) override {
    return loss_.evaluate(outcomes, coefficients, hessians);
  }
  Matrix<double> influences(Index outcome, const Eigen::RowVectorXd& coefficients) override {
    return loss_.score_residuals(outcome, coefficients);
  }
  std::vector<int> cases(Index outcome) const override {
    const std::vector<Label>& labels = loss_.likelihood().labels(outcome);
    std::vector<int> people;
    for (int i = 0; i < std::ssize(labels); ++i) {
      if (labels[i] == Label::event) people.push_back(i);
    }
    return people;
  }
  /// The delta method, from the fitted coefficients b and gamma to the effects on log time, -b / gamma.
  double to_reported(Index outcome, const NewtonFit& fit, Matrix<double>& covariance) const override {
    if (!loss_.likelihood().of_time()) return 1;
    const double unit = origin(outcome).gamma_unit;
    const double gamma = origin(outcome).start.shape.gamma + unit * fit.coefficients[1];
    const Eigen::RowVectorXd lean = fit.coefficients * (unit / gamma);
    const Eigen::RowVectorXd with_gamma = covariance.row(1);
    for (Index j = 0; j < covariance.rows(); ++j)
      covariance.row(j) += (lean[j] * with_gamma[1] - with_gamma[j]) * lean - lean[j] * with_gamma;
    covariance /= gamma * gamma;
    return -1 / gamma;
  }
  std::string why_unfitted(Index outcome) const override {
    return loss_.likelihood().of_time() ? no_weighted_events : why_no_labels(loss_, outcome);
  }

  const LinearLikelihood<double>::Origin& origin(Index outcome) const { return loss_.origin(outcome); }

 private:
  Design<double> no_design_;
  LinearLikelihood<double> loss_;
};

Archive logistic_archive(const FitJob& job, const LikelihoodRegression& regression,
                         const OutcomeEstimates& found) {
  std::vector<double> intercepts(job.outcomes.size(), not_a_number);
  for (const auto& [k, estimate] : found.of_outcome)
    intercepts[k] = regression.origin(k).start.score + estimate.own[0];
  Archive fit = found.archive(job);
  store_log_odds(fit, intercepts, job.encoder);
  return fit;
}

/// Scores stay as fitted, so that a higher one is a higher risk. All else is in terms of log time.
Archive failure_time_archive(const FitJob& job, const LikelihoodRegression& regression,
                             OutcomeEstimates& found) {
  const double log_unit = std::log(job.time.days_per_unit());
  std::vector<double> intercepts(job.outcomes.size(), not_a_number);
  std::vector<double> scales = intercepts;
  for (auto& [k, estimate] : found.of_outcome) {
    const auto& origin = regression.origin(k);
    scales[k] = 1 / (origin.start.shape.gamma + origin.gamma_unit * estimate.own[1]);
    intercepts[k] = origin.start.shape.centre - log_unit - scales[k] * (origin.start.score + estimate.own[0]);
    for (double* loss : {&estimate.fit.loss, &estimate.null_loss}) *loss -= origin.start.cases * log_unit;
  }
  Archive fit = found.archive(job);
  auto coefficients = fit.matrix<Matrix<double>>("coefficients");
  coefficients.array().rowwise() *= -as_array(scales.data(), std::ssize(scales)).transpose();
  fit.put_matrix("coefficients", coefficients);
  fit.put("scale", scales);
  fit.put_scalar("ratio", std::string("time"));
  store_intercepts(fit, intercepts, job.encoder);
  return fit;
}

}  // namespace

Likelihood ParametricModel::likelihood_of(const FitJob& job, const Sample& sample, Distribution distribution,
                                          LabelRule rule, const std::vector<int>& frequencies) const {
  return {distribution, part_of(sample.follow_up, job.outcomes), rule,
          case_weights(frequencies, sampling_weights(job, sample))};
}

Archive ParametricModel::fit_plain(const FitJob& job, Distribution distribution, LabelRule rule) const {
  const bool of_time = distribution != Distribution::logistic;
  LikelihoodRegression regression(
      job.comm,
      {.own = of_time ? 2 : 1,
       .weights = case_weights(job.training.weights, sampling_weights(job, job.training))},
      likelihood_of(job, job.training, distribution, rule, job.training.weights));
  OutcomeEstimates found = fit_regression(job, regression, sandwich_of(job, cluster(), robust()));
  return of_time ? failure_time_archive(job, regression, found) : logistic_archive(job, regression, found);
}

void LogisticModel::declare(Keys& keys) {
  labels_.declare(keys);
  keys.choice("penalty", penalty_, {"none", "lasso"},
              "With `lasso`, the keys of `lasso_cox` apply, and there are no standard errors.");
  lasso_.declare(keys);
  declare_terms(keys);
  declare_errors(keys);
}

Archive LogisticModel::fit(const FitJob& job) const {
  const std::optional<double> horizon = labels_.horizon_days(job.comm, job.training.follow_up);
  const LabelRule rule(horizon);
  Archive fit =
      penalty_ == Penalised::none ? fit_plain(job, Distribution::logistic, rule) : fit_lasso(job, rule);
  if (horizon) fit.put_scalar("horizon", *horizon / days_per_year);
  return fit;
}

Archive LogisticModel::fit_lasso(const FitJob& job, LabelRule rule) const {
  std::shared_ptr<LinearLikelihood<float>> first;
  FitNotes notes;
  const MakeLoss make_loss = [&](const Sample& sample, Design<float>& design,
                                 const std::vector<int>& frequencies) {
    auto loss = std::make_shared<LinearLikelihood<float>>(
        job.comm, design, likelihood_of(job, sample, Distribution::logistic, rule, frequencies));
    if (!first) notes = notes_on_labels(job, *(first = loss));
    loss->start_like(*first);
    return loss;
  };
  LassoPaths paths(job, *this, lasso_, rule, 1, make_loss, notes);
  std::vector<double> intercepts;
  for (Index k = 0; k < job.outcomes.size(); ++k)
    intercepts.push_back(first->origin(k).start.score + paths.chosen(k, 0));
  store_log_odds(paths.archive, intercepts, job.encoder);
  return std::move(paths.archive);
}

}  // namespace pansurv
