#include "commands/steps.hpp"

#include <algorithm>

#include "analyses/coefficients/model_tables.hpp"
#include "analyses/description/case_mix_tables.hpp"
#include "analyses/description/participant_table.hpp"
#include "analyses/evaluation/evaluate.hpp"
#include "analyses/prediction/predict_step.hpp"
#include "analyses/prediction/prediction_csv.hpp"
#include "analyses/prediction/prediction_step.hpp"
#include "analyses/prediction/prediction_tables.hpp"
#include "analyses/risk/competing_death.hpp"
#include "analyses/risk/optimism.hpp"
#include "analyses/risk/recalibration.hpp"
#include "analyses/risk/risk_step.hpp"
#include "cohort/landmarks.hpp"
#include "fitting/earlier_fit.hpp"
#include "fitting/model_folder.hpp"
#include "fitting/model_step.hpp"
#include "fitting/outputs_step.hpp"
#include "fitting/preprocessing_step.hpp"
#include "fitting/rehearsal.hpp"
#include "fitting/training_people.hpp"
#include "gpu/gpu.hpp"
#include "models/model.hpp"
#include "parallel/progress.hpp"
#include "plan/analysis.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

/// The fingerprint of the baseline hazards that were stored with a model of another version, if they are for
/// the risks that the study asks for now. Collective.
std::optional<Fingerprint> stored_risks_that_serve(const Workspace& workspace, const ModelSpec& spec,
                                                   const Fingerprint& model) {
  std::optional<Fingerprint> fingerprint;
  workspace.world.on_root([&] {
    const EvaluateOptions& now = workspace.study.evaluate;
    for (int fold = Split::no_fold; fold < workspace.split.folds(); ++fold) {
      const std::filesystem::path path = risk_path(workspace, spec.name(), fold);
      const std::optional<ResultOrigin> origin = ResultOrigin::of(path);
      if (!origin || origin->is_this_build() ||
          Hdf5File::open(path).read<std::string>("model_fingerprint").at(0) != model.text())
        return fingerprint.reset();
      const auto then = EvaluateOptions::read(StudyFile(origin->study, path).single("evaluate"));
      if (then.horizons != now.horizons || then.death != now.death || then.personal != now.personal ||
          then.age_bands != now.age_bands)
        return fingerprint.reset();
      fingerprint = origin->fingerprint;
    }
  });
  workspace.world.broadcast(fingerprint);
  return fingerprint;
}

/// A misspelt spline in the last model, or any part of a model that is too large for the GPU, should not wait
/// for earlier fits. Other models, and those that have been fitted before, are spared the pass over the data
/// that this takes.
void rehearse_later_formulas(const Workspace& workspace) {
  for (const ModelSpec& spec : workspace.study.models) {
    const bool is_first = &spec == &workspace.study.models.front();
    if (gpu_in_use() == nullptr && (is_first || spec.model().terms().formula.plain())) continue;
    if (workspace.world.any(workspace.world.is_root() &&
                            !std::filesystem::exists(workspace.model_path(spec.name()))))
      rehearse_fits(workspace, spec);
  }
}

/// Runs the steps of a plan, and hands each the fingerprint of the one before it for the same model.
class StepRunner {
 public:
  StepRunner(const Workspace& workspace, OtherVersions other_versions)
      : workspace_(&workspace), other_versions_(other_versions), latest_(workspace.study.models.size()) {}

  void run(const Step& step) {
    const Workspace& workspace = *workspace_;
    switch (step.kind) {
      case Step::Kind::preparation:
        rehearse_later_formulas(workspace);
        return record_study_models(workspace);
      case Step::Kind::fit:
        return fit(*step.model);
      case Step::Kind::risk:
        return fit_risks(*step.model);
      case Step::Kind::stored_model:
        return apply(*step.model);
      case Step::Kind::predictions:
        return predict(*step.model);
      case Step::Kind::predictions_csv:
        return workspace.world.on_root(
            [&] { write_predictions_as_csv(workspace.predictions_path(step.model->name())); });
      case Step::Kind::prediction_tables:
        workspace.world.on_root([&] { write_case_mix_tables(workspace); });
        return write_prediction_tables(workspace);
      case Step::Kind::model_tables:
        update_training_people(workspace);
        write_preprocessing_tables(workspace);
        write_model_tables(workspace);
        write_risk_tables(workspace);
        return;
      case Step::Kind::optimism:
        return update_optimism(workspace);
      case Step::Kind::evaluation:
        return update_evaluation(workspace, latest_);
      case Step::Kind::analysis:
        return step.analysis->run(workspace);
    }
  }

 private:
  Fingerprint& latest(const ModelSpec& spec) { return latest_[&spec - workspace_->study.models.data()]; }

  void fit(const ModelSpec& spec) {
    const std::optional<Fingerprint> stored =
        other_versions_ == OtherVersions::use ? use_fit_of_other_version(*workspace_, spec) : std::nullopt;
    of_other_version_ = stored.has_value();
    if (stored) update_inputs(*workspace_, spec, InputsFor::scoring);
    latest(spec) = stored ? *stored : update_model(*workspace_, spec);
  }

  void fit_risks(const ModelSpec& spec) {
    const std::optional<Fingerprint> stored =
        of_other_version_ ? stored_risks_that_serve(*workspace_, spec, latest(spec)) : std::nullopt;
    if (of_other_version_ && !stored) update_inputs(*workspace_, spec);
    latest(spec) = stored ? *stored : update_risk(*workspace_, spec, latest(spec));
  }

  void apply(const ModelSpec& spec) {
    const Workspace& workspace = *workspace_;
    update_inputs(workspace, spec, InputsFor::scoring);
    latest(spec) = update_recalibration(workspace, spec, applied_fingerprint(workspace, spec));
    workspace.world.on_root([&] {
      say(workspace.world, "model {}: predictions for {} participants; it was fitted by {}", spec.name(),
          workspace.cohort.people(), ResultOrigin::of(workspace.model_path(spec.name())).value().describe());
    });
  }

  void predict(const ModelSpec& spec) {
    latest(spec) = update_predictions(*workspace_, spec, latest(spec), [&](const Fingerprint& predictions) {
      remove_stale_evaluation(*workspace_, spec, predictions);
    });
  }

  const Workspace* workspace_;
  OtherVersions other_versions_;
  std::vector<Fingerprint> latest_;  ///< by model
  /// Whether the model of the present steps is used as another version left it.
  bool of_other_version_ = false;
};

}  // namespace

void run_steps(const Workspace& workspace, Goal goal, OtherVersions other_versions) {
  if (has_landmarks(workspace.cohort))
    workspace.world.on_root(
        [&] { say(workspace.world, "landmarks: {}", describe_landmarks(workspace.cohort)); });
  const std::vector<Step> steps = workspace.plan.steps(goal);
  const auto rests_on_follow_up = [](const Step& step) {
    return step.kind == Step::Kind::fit || step.kind == Step::Kind::evaluation;
  };
  if (std::ranges::any_of(steps, rests_on_follow_up)) note_if_death_cannot_compete(workspace);
  write_participant_table(workspace);
  StepRunner runner(workspace, other_versions);
  for (const Step& step : steps) runner.run(step);
}

}  // namespace pansurv
