#include "models/networks/deepsurv.hpp"

#include "models/blend/blend_scorer.hpp"
#include "models/blend/blend_weights.hpp"
#include "models/blend/linear_path.hpp"
#include "models/blend/member_view.hpp"
#include "neural/cox_objective.hpp"

namespace pansurv {

void DeepSurvModel::declare(Keys& keys) {
  NetworkModel::declare(keys);
  keys.choice("linear_path", linear_path_, {"auto", "yes", "no"},
              "Blend the network with a linear score of each outcome's own. `auto` does so for one network "
              "with a single hidden layer and no branches or embeddings, on up to 4,096 terms.");
}

ModelTraits DeepSurvModel::traits() const {
  ModelTraits traits = NetworkModel::traits();
  traits.log_hazard_scores = true;
  if (wants_linear_path()) traits.bytes_per_term = sizeof(float);
  return traits;
}

bool DeepSurvModel::has_linear_path(const FitJob& job) const {
  if (linear_path_ == LinearPath::yes && !linear_path_is_affordable(job)) {
    bad_input(
        "{}: linear_path: it takes up to 4,096 terms, and a billion values of training participants; use "
        "`auto`",
        job.label);
  }
  return wants_linear_path() && linear_path_is_affordable(job);
}

void DeepSurvModel::check(const FitJob& job) const {
  NetworkModel::check(job);
  if (has_linear_path(job)) require_gpus_hold_linear_path(job);
}

Archive DeepSurvModel::fit(const FitJob& job) const {
  if (!has_linear_path(job)) return NetworkModel::fit(job);
  const MemberView view = MemberView::without_long_tails(job);
  if (view.is_whole(job.encoder.terms(), job.outcomes.size())) return fit_blend(job);
  Archive fit = view.fit_through(job, [&](const FitJob& own) { return fit_blend(own); });
  fit.insert("state/view", view.archive());
  return fit;
}

Archive DeepSurvModel::fit_blend(const FitJob& job) const {
  Archive fit = NetworkModel::fit(job);
  Archive state = fit.take("state");
  state.insert("linear_path", fit_linear_path(job));
  const std::vector<MemberTraits> traits{{Tuning::all_outcomes}, {.tuning = Tuning::none, .is_linear = true}};
  const Scorers members = both_scorers(state);
  std::vector<WeightEvidence> evidence = weight_evidence(job, job.validation, members);
  discount_tuning(job, traits, evidence);
  state.put_matrix("member_weights", blend_weights(job, members, traits, evidence));
  fit.insert("state", std::move(state));
  return fit;
}

std::vector<std::unique_ptr<Scorer>> DeepSurvModel::both_scorers(const Archive& state) const {
  std::vector<std::unique_ptr<Scorer>> scorers;
  scorers.push_back(NetworkModel::scorer(state));
  scorers.push_back(linear_path_scorer(state.under("linear_path")));
  return scorers;
}

std::unique_ptr<Scorer> DeepSurvModel::scorer(const Archive& state) const {
  if (!state.has("member_weights")) return NetworkModel::scorer(state);
  const auto weights = state.matrix<Matrix<double>>("member_weights");
  std::unique_ptr<Scorer> blend = std::make_unique<BlendScorer>(both_scorers(state), weights);
  if (!state.has("view/outcomes")) return blend;
  return view_scorer(MemberView::from(state.under("view")), std::move(blend), weights.cols());
}

std::unique_ptr<Objective> DeepSurvModel::objective(const FitJob& job, const FollowUp& training,
                                                    const FollowUp& validation, Archive& /*fit*/) const {
  return std::make_unique<CoxObjective>(job.comm, Timeline(job.comm, training, job.time.scale),
                                        Timeline(job.comm, validation, job.time.scale), job.time.ties);
}

}  // namespace pansurv
