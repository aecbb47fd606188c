#include "commands/check.hpp"

#include <algorithm>

#include "analyses/evaluation/evaluate.hpp"
#include "analyses/evaluation/test_set.hpp"
#include "analyses/prediction/predict_step.hpp"
#include "cohort/landmarks.hpp"
#include "commands/cohort_step.hpp"
#include "commands/cohort_summary.hpp"
#include "commands/folder_plan.hpp"
#include "commands/landmark_step.hpp"
#include "core/text.hpp"
#include "fitting/fitted_model.hpp"
#include "fitting/rehearsal.hpp"
#include "fitting/search.hpp"
#include "parallel/petsc_options.hpp"
#include "parallel/progress.hpp"
#include "parallel/runtime.hpp"
#include "plan/analysis.hpp"
#include "storage/temporary_folder.hpp"

namespace pansurv {
namespace {

/// Does what comes before the real work of a step, so that it meets the errors that the step would.
void rehearse_step(const Workspace& workspace, const Step& step) {
  if (step.kind == Step::Kind::fit) rehearse_fits(workspace, *step.model);
  if (step.kind == Step::Kind::evaluation && !workspace.split.test().empty()) TestSet{workspace};
  if (step.kind == Step::Kind::analysis && step.analysis->rehearse != nullptr)
    step.analysis->rehearse(workspace);
  if (step.kind != Step::Kind::stored_model) return;
  workspace.world.agree([&] {
    const FittedModel model(workspace.model_path(step.model->name()));
    if (model.inputs().empty()) model.predictor(workspace.cohort);
  });
}

std::vector<std::string> describe_fits(const Workspace& workspace, const ModelSpec& spec) {
  const ModelPlan& model = workspace.plan.of(spec);
  const Index folds = workspace.split.folds();
  std::vector<std::string> lines;
  const auto add_round = [&](const std::string& what, Index fits) {
    const JobLayout layout(workspace, model, fits);
    lines.push_back(
        fmt::format("model {}, {}: {} job(s) in {} group(s) of {} rank(s), about {} of memory per rank",
                    spec.name(), what, layout.jobs, layout.groups, workspace.world.size() / layout.groups,
                    describe_bytes(layout.bytes_per_rank)));
  };
  std::string takes;
  for (const ModelSpec* earlier : model.inputs.earlier_models())
    takes += (takes.empty() ? ", after " : " and ") + earlier->name();
  lines.push_back(fmt::format(
      "model {}: {} on {} feature(s){}{}", spec.name(), spec.type(), model.inputs.features().size(),
      spec.predicts_outcomes() ? fmt::format(" for {} outcome(s)", model.outcomes.size()) : "", takes));
  if (const SearchSpace* search = workspace.study.search_of(spec)) {
    Index trials = std::ssize(search->trials());
    for (std::size_t round = 1; round <= search_rounds(*search).size(); ++round) {
      add_round(fmt::format("search round {}", round), trials * std::max<Index>(1, folds));
      trials = divide_up(trials, search->options().halving);
    }
  }
  add_round("fit", (folds + 1) * model.inputs.replicates());
  if (spec.options().refits > 0) add_round("refits", spec.options().refits);
  return lines;
}

std::vector<std::string> describe_evaluation_jobs(const Workspace& workspace) {
  const Study& study = workspace.study;
  if (workspace.split.test().empty()) return {"no evaluation, since the study has no test participants"};
  if (workspace.split.is_external()) return {"evaluation, if this cohort has any of the models' outcomes"};
  std::vector<std::string> lines;
  for (const ModelSpec* spec : study.outcome_models()) {
    lines.push_back(fmt::format("model {}, evaluation: {} or more job(s), {} resamples", spec->name(),
                                fewest_evaluation_jobs(std::ssize(workspace.plan.of(*spec).outcomes)),
                                study.evaluate.bootstrap));
  }
  return lines;
}

std::vector<std::string> describe_step(const Workspace& workspace, const Step& step) {
  switch (step.kind) {
    case Step::Kind::fit:
      return describe_fits(workspace, *step.model);
    case Step::Kind::risk:
      return {fmt::format("model {}, baseline hazards for {} horizon(s)", step.model->name(),
                          workspace.study.evaluate.horizons.size())};
    case Step::Kind::stored_model:
      return {fmt::format("model {}: a stored {}", step.model->name(), step.model->type())};
    case Step::Kind::predictions:
      return {fmt::format("model {}, predictions for {} participants", step.model->name(),
                          workspace.split.test().size())};
    case Step::Kind::preparation:
    case Step::Kind::predictions_csv:
    case Step::Kind::prediction_tables:
      return {};
    case Step::Kind::optimism:
      if (workspace.study.evaluate.optimism == 0) return {};
      return {fmt::format("optimism, from {} bootstrap refits", workspace.study.evaluate.optimism)};
    case Step::Kind::model_tables:
      return {"tables of the fitted models"};
    case Step::Kind::evaluation:
      return describe_evaluation_jobs(workspace);
    case Step::Kind::analysis:
      break;
  }
  std::vector<std::string> lines;
  for (const Section& section : workspace.study.file.all(step.analysis->section.kind))
    lines.push_back(fmt::format("the analysis of [{}]", section.title()));
  return lines;
}

std::vector<std::string> rehearse_plan(const Workspace& workspace) {
  const Communicator& world = workspace.world;
  std::vector<std::string> report;
  world.agree([&] {
    report = summarise_for_check(workspace);
    if (has_landmarks(workspace.cohort))
      report.insert(report.begin(), "landmarks: " + describe_landmarks(workspace.cohort) +
                                        "; below, a person counts once for each");
  });
  if (!petsc_options().empty()) report.push_back("PETSc options: " + petsc_options());
  report.push_back(fmt::format("plan, on {} rank(s) of {} thread(s):", world.size(), threads_per_rank()));
  for (const Step& step : workspace.plan.steps(Goal::everything)) {
    rehearse_step(workspace, step);
    for (const std::string& line : describe_step(workspace, step)) report.push_back("  " + line);
  }
  return report;
}

void check_and_report(const Communicator& world, const Study& written, bool with_defaults) {
  const bool predicts = asks_for_stored_models(written);
  Study study = predicts ? with_stored_models(world, written) : written;
  world.on_root([&] { require_room_for_results(folder_plan(study, {!predicts, true, true, !predicts})); });
  // People, levels and missing values can be checked only against the data, so the cohort is made after all.
  const TemporaryFolder scratch(world, study.options.output);
  study.options.output = scratch.path();
  if (!predicts) study.models_folder = scratch.path() / "models";
  std::vector<std::string> report = rehearse_plan(
      Workspace(world, study,
                update_landmarks(world, study, cohort_for_checking(world, study, written.options.output))));
  // A network file system cannot remove a folder while another rank has one of its files open.
  world.agree([] {});
  report.emplace_back("the study is valid");
  if (!with_defaults) return say_line(world, joined(report, "\n"));
  say(world, "{}\n# {}", study.resolved, joined(report, "\n# "));
}

}  // namespace

void check_study(const Communicator& world, const Study& study) { check_and_report(world, study, false); }

void check_with_defaults(const Communicator& world, const Study& study) {
  check_and_report(world, study, true);
}

}  // namespace pansurv
