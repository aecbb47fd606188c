#include "analyses/risk/competing_death.hpp"

#include <cmath>

#include "cohort/death.hpp"
#include "fitting/fit_runner.hpp"
#include "models/linear/cox.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

/// An auxiliary model of death, on the scale of the baseline hazard that its scores will multiply.
class AuxiliaryCox : public CoxModel {
 public:
  AuxiliaryCox(double ridge, TimeScale scale) : CoxModel(ridge), scale_(scale) {}

  Archive fit(const FitJob& job) const override {
    FitJob on_scale = job;
    on_scale.time.scale = scale_;
    return CoxModel::fit(on_scale);
  }

 private:
  TimeScale scale_;
};

FitResult fit_cox_of_death(const Workspace& workspace, const ModelSpec& spec, int fold, TimeScale scale,
                           Index ridge) {
  DataSelection data = spec.data();
  data.outcomes = {name_of_death(workspace.cohort.outcomes())};
  data.min_cases = 1;
  const ModelSpec death = spec.with_data(data).with_estimator(
      "cox", std::make_unique<AuxiliaryCox>(static_cast<double>(ridge), scale));
  FitRunner runner(workspace, death);
  const Fit fit{.spec = &death, .fold = fold};
  runner.run({fit}, fmt::format("model {}, auxiliary model of death", spec.name()));
  FitResult result;
  workspace.world.agree([&] { result = runner.load(fit); });
  return result;
}

}  // namespace

Index competing_death(const Workspace& workspace) {
  if (workspace.study.evaluate.death == EvaluateOptions::Death::censors) return -1;
  bool known = false;
  workspace.world.agree([&] {
    const auto days = workspace.cohort.file().read_rows<double>(
        "participants/death", workspace.world.share(workspace.cohort.people()));
    known = std::ranges::any_of(days, [](double day) { return !std::isnan(day); });
  });
  return workspace.world.any(known) ? death_among(workspace.cohort.outcomes()) : -1;
}

DeathRule death_rule_of(const Workspace& workspace, Index competing_death) {
  if (workspace.study.evaluate.death == EvaluateOptions::Death::censors) return DeathRule::censors;
  return competing_death >= 0 ? DeathRule::competes : DeathRule::undeclared;
}

void note_if_death_cannot_compete(const Workspace& workspace) {
  const EvaluateOptions& options = workspace.study.evaluate;
  const bool has_outcome = death_among(workspace.cohort.outcomes()) >= 0;
  const bool matters = options.death == EvaluateOptions::Death::competes &&
                       (!options.horizons.empty() || options.wants(Statistic::tertiles)) &&
                       std::ssize(workspace.cohort.outcomes()) > (has_outcome ? 1 : 0);
  if (!matters || competing_death(workspace) >= 0) return;
  say(workspace.world,
      "warning: {}, so risks and incidences are 1 - S: those if nobody died first, which are higher. Only "
      "deaths from participants.died or participants.death_date compete; `evaluate.death = censors` says "
      "that none should",
      has_outcome ? "the outcome `death` does not compete with the others" : "the study declares no deaths");
}

std::string flaw_of(const FitNotes& notes, const TrainingSummary& training, Index outcome) {
  if (training.is_too_rare(outcome)) return "was closed by `min_cases`";
  if (notes.has(outcome, NoteKind::not_fitted) && training.events.at(outcome) > 0) return "has no features";
  if (notes.has(outcome, NoteKind::not_converged)) return "did not converge";
  return notes.has(outcome, NoteKind::diverging) ? "diverged" : "";
}

AuxiliaryDeath fit_auxiliary_death(const Workspace& workspace, const ModelSpec& spec, int fold,
                                   TimeScale scale, Index terms) {
  constexpr Index most_terms_unpenalised = 100, fewest_deaths_per_term = 10;
  if (terms <= most_terms_unpenalised) {
    FitResult result = fit_cox_of_death(workspace, spec, fold, scale, 0);
    if (result.training().events.at(0) >= fewest_deaths_per_term * terms &&
        flaw_of(result.notes(), result.training(), 0).empty())
      return {std::move(result), false};
  }
  // A ridge of the number of terms gives the score a prior variance of about 1.
  return {fit_cox_of_death(workspace, spec, fold, scale, terms), true};
}

}  // namespace pansurv
