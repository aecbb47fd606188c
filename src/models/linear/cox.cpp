#include "models/linear/cox.hpp"

#include <cmath>

#include "models/linear/cox_regression.hpp"
#include "models/linear/episode_terms.hpp"
#include "models/linear/gpu_terms.hpp"
#include "models/linear/schoenfeld_curves.hpp"
#include "models/linear/split_design.hpp"
#include "models/linear/term_choice.hpp"
#include "solvers/design_moments.hpp"
#include "solvers/schoenfeld.hpp"
#include "survival/strata.hpp"

namespace pansurv {
namespace {

/// Of this rank's people or episodes.
std::vector<int> training_strata(const FitJob& job, const std::vector<std::string>& columns) {
  return stratum_numbers(job.comm, job.cohort, job.cohort.outline(), rows_at_risk(job, job.training),
                         columns);
}

/// The risk sets of a job's training people, or of their episodes.
struct TrainingRiskSets {
  /// `strata` and `weights` are of those rows. Episodes get a `timeline` only where it is needed. Collective.
  TrainingRiskSets(const FitJob& job, std::span<const int> strata, const std::vector<double>& weights,
                   bool timeline_is_needed) {
    if (episodes_of(job, job.training) == nullptr) {
      timeline.emplace(job.comm, part_of(job.training.follow_up, job.outcomes), job.time.scale, strata);
      of_people.emplace(job.comm, *timeline, job.time.ties, job.training.weights, weights);
      return;
    }
    const EpisodeTimeline episodes = timeline_of_episodes(job, job.training, strata);
    of_episodes.emplace(job.comm, episodes, job.time.ties,
                        for_rows_at_risk(job, job.training, job.training.weights), weights);
    if (timeline_is_needed) timeline = episodes.as_rows();
  }

  const RiskSets& events() const { return of_episodes ? of_episodes->events : of_people.value(); }
  const EpisodeRiskSets* episodes() const { return of_episodes ? &*of_episodes : nullptr; }

  std::optional<Timeline> timeline;
  std::optional<RiskSets> of_people;
  std::optional<EpisodeRiskSets> of_episodes;
};

/// Collective.
bool has_repeated_events(const FitJob& job) {
  return episodes_of(job, job.training) != nullptr &&
         job.comm.any(episodes_of(job, job.training)->follow_up.has_repeated_events());
}

/// A Cox regression that also tests proportional hazards at each optimum. Of several imputations, the last
/// one's tests are kept.
class SchoenfeldRegression : public CoxRegression {
 public:
  /// `sandwich` is null unless the tests are to be robust.
  SchoenfeldRegression(RegressionSetting given, const TrainingRiskSets& sets, const FitJob& job,
                       const Sandwich* sandwich)
      : CoxRegression(std::move(given), sets.events(), sets.episodes()),
        timeline_(&sets.timeline.value()),
        sandwich_(sandwich),
        of_terms_(Matrix<double>::Constant(job.encoder.terms(), job.outcomes.size(), not_a_number)),
        global_(job.outcomes.size(), not_a_number),
        degrees_(job.outcomes.size()),
        curves_(job.encoder.deviations(), job.outcomes.size()) {}

  void inspect(Index outcome, const NewtonFit& fit, const Matrix<double>& covariance) override {
    const CoxSnapshot at_optimum = snapshot(outcome, fit.coefficients);
    const CoxOptimum optimum{risk_sets(), *timeline_, outcome, at_optimum, terms(), covariance, sandwich_};
    const SchoenfeldTest test(optimum, of_terms_.rows());
    curves_.add(optimum, test.residuals, fit);
    of_terms_.col(outcome) = test.of_terms.transpose();
    global_[outcome] = test.global;
    degrees_[outcome] = test.degrees;
  }
  void store_in(Archive& fit) const {
    fit.put_matrix("schoenfeld/chi_squared", of_terms_);
    fit.put("schoenfeld/global", global_);
    fit.put("schoenfeld/degrees", degrees_);
    fit.insert("schoenfeld/curves", curves_.archive());
  }

 private:
  const Timeline* timeline_;
  const Sandwich* sandwich_;
  Matrix<double> of_terms_;
  std::vector<double> global_;
  std::vector<Index> degrees_;
  SchoenfeldCurves curves_;
};

/// In float, which halves the memory and the time of a wide fit.
struct RidgeDesign {
  RidgeDesign(const FitJob& job, double ridge)
      : design(design_for(job)), solver(job.comm, covariance_of(job.comm, design), ridge) {}

  static Design<float> design_for(const FitJob& job) {
    TrainingRange range(job.encoder.terms());
    return splits_designs(job) ? split_design(job, job.training, 0, range) : training_design<float>(job, 0);
  }
  std::unique_ptr<LinearLoss> loss(const TrainingRiskSets& sets) {
    if (sets.of_episodes) return std::make_unique<EpisodeCox<float>>(design, *sets.of_episodes);
    return std::make_unique<LinearCox<float>>(design, sets.events());
  }

  Design<float> design;
  QuasiNewton solver;
};

Archive fit_without_hessians(const FitJob& job, const TrainingRiskSets& risk_sets, double ridge) {
  auto& shared = job.prepared.get<RidgeDesign>(job, ridge);
  const std::unique_ptr<LinearLoss> kept = shared.loss(risk_sets);
  LinearLoss& loss = *kept;
  std::vector<Index> outcomes = places_in({0, job.outcomes.size()});
  std::erase_if(outcomes, [&](Index k) { return loss.curvature(k) == 0; });
  // This leaves all coefficients together within about 3% of one standard error of the optimum.
  const QuasiNewton::Solution near = shared.solver.minimise(loss, outcomes, {1e-3, 300});
  OutcomeEstimates found;
  note_weightless_outcomes(job, loss, found.notes);
  for (Index j = 0; j < std::ssize(outcomes); ++j) {
    found.of_outcome[outcomes[j]].fit = {near.coefficients.row(j),
                                         {},
                                         std::vector<TermState>(job.encoder.terms()),
                                         near.loss[j],
                                         near.converged[j]};
  }
  return found.archive(job, false);
}

}  // namespace

void CoxModel::declare(Keys& keys) {
  keys.add("ridge", ridge_,
           "Shrinks the coefficients, by adding `ridge`/2 times the sum of their standardised squares to the "
           "loss. Use it for hundreds of terms.")
      .at_least(0);
  keys.add("strata", terms_.strata, "Columns whose combinations each get a baseline hazard of their own.");
  keys.choice("standard_errors", standard_errors_, {"auto", "yes", "no"},
              "Whether a model with a `ridge` computes standard errors, which is slow for many terms. `auto` "
              "does for up to 100.");
  keys.add("schoenfeld", schoenfeld_,
           "Tests each term for proportional hazards, and gives its ratio over time. It needs `ridge` = 0.");
  keys.choice("select", select_, {"none", "screen", "forward"},
              "`screen` keeps the features that are associated with an outcome by themselves. `forward` adds "
              "those one at a time, for as long as one improves the model.");
  keys.add("screen_p", screen_p_, "With `select`: the largest p-value of a feature alone.")
      .above(0)
      .at_most(1);
  keys.add("enter_p", enter_p_, "With `select = forward`: the largest p-value with which a feature is added.")
      .above(0)
      .at_most(1);
  keys.add("most_selected", most_selected_, "With `select`: the most features for each outcome.").at_least(1);
  declare_terms(keys);
  declare_time_varying(keys);
  FollowUpPeriod::declare(keys, periods_);
  declare_errors(keys);
}

bool CoxModel::forms_hessians(Index terms) const {
  return ridge_ == 0 || standard_errors_ == Wanted::yes ||
         (standard_errors_ == Wanted::automatic && terms <= 100);
}

void CoxModel::refuse_conflicting_keys(const std::string& label) const {
  if (select_ != Select::none && robust()) {
    bad_input(
        "{}: `select` takes people as independent and of equal weight; select in a model without `weights`, "
        "`cluster` and `robust`, and give this one `features = MODEL:selected`",
        label);
  }
  if (!periods_.empty() && (ridge_ > 0 || select_ != Select::none))
    bad_input("{}: ratios by `periods` are of a plain fit; set `ridge` to 0 and `select` to none", label);
  if (schoenfeld_ && ridge_ > 0)
    bad_input("{}: the Schoenfeld test is of an unpenalised fit; set `ridge` to 0", label);
}

std::vector<Index> CoxModel::choose_terms(const FitJob& job, Archive& reasons) const {
  refuse_conflicting_keys(job.label);
  return terms_by_tests(job, training_strata(job, terms_.strata),
                        {screen_p_, enter_p_, most_selected_, select_ == Select::forward}, reasons);
}

void CoxModel::check(const FitJob& job) const {
  LinearModel::check(job);
  refuse_conflicting_keys(job.label);
  if (!forms_hessians(job.encoder.terms())) require_gpus_hold_design(job, false);
}

Archive CoxModel::fit(const FitJob& job) const {
  refuse_conflicting_keys(job.label);
  const std::vector<double> weights = sampling_weights(job, rows_at_risk(job, job.training));
  const RegressionSetting setting{
      0, ridge_, job.time.scale, training_strata(job, terms_.strata),
      case_weights(for_rows_at_risk(job, job.training, job.training.weights), weights)};
  const TrainingRiskSets risk_sets(job, setting.strata, weights, schoenfeld_);
  if (!forms_hessians(job.encoder.terms())) return fit_without_hessians(job, risk_sets, ridge_);

  const std::optional<Sandwich> sandwich = sandwich_of(job, cluster(), has_repeated_events(job) || robust());
  if (!schoenfeld_) {
    CoxRegression regression(setting, risk_sets.events(), risk_sets.episodes());
    return fit_regression(job, regression, sandwich).archive(job);
  }
  const bool needs_robust_tests = sandwich && (sandwich->has_clusters() || !weights_column().empty());
  SchoenfeldRegression regression(setting, risk_sets, job, needs_robust_tests ? &*sandwich : nullptr);
  Archive fit = fit_regression(job, regression, sandwich).archive(job);
  regression.store_in(fit);
  return fit;
}

}  // namespace pansurv
