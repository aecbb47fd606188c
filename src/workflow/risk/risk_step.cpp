#include "workflow/risk/risk_step.hpp"

#include "core/text.hpp"
#include "core/timing.hpp"
#include "parallel/progress.hpp"
#include "parallel/stop.hpp"
#include "storage/result_file.hpp"
#include "workflow/prepared_fit.hpp"
#include "workflow/risk/risk_fit.hpp"
#include "workflow/risk/risk_scorer.hpp"
#include "workflow/selection.hpp"

namespace pansurv {
namespace {

/// The cohort's number of the outcome that competes with all others, or -1.
Index competing_death(const Workspace& workspace) {
  if (workspace.study.evaluate.death == EvaluateOptions::Death::censors) return -1;
  bool known = false;
  workspace.world.agree([&] {
    const auto days = workspace.cohort.file().read_rows<double>(
        "participants/death", workspace.world.share(workspace.cohort.people()));
    known = std::ranges::any_of(days, [](double day) { return !std::isnan(day); });
  });
  return workspace.world.any(known) ? outcomes_named(workspace.cohort, {"death"})[0] : -1;
}

/// A Cox model of death on the same people and features, for a model that does not cover it.
Archive fit_auxiliary_death(const Workspace& workspace, const ModelSpec& spec, int fold, Index terms) {
  Section section = spec.section();
  std::erase_if(section.settings, [](const Setting& s) {
    return s.key != "features" && s.key != "where" && s.key != "missing" && s.key != "strata";
  });
  // With many terms, a ridge of their number gives the score a prior variance of about 1.
  for (const auto& [key, value] : {std::pair<std::string, std::string>{"type", "cox"},
                                   {"outcomes", "death"},
                                   {"ridge", std::to_string(terms > 100 ? terms : 0)}}) {
    section.set({key, value, section.place, section.base});
  }
  const ModelSpec death(section);
  FitRunner runner(workspace, death);
  const Fit fit{.spec = &death, .fold = fold};
  runner.run({fit}, fmt::format("model {}, auxiliary model of death", spec.name()));
  Archive stored;
  workspace.world.agree([&] {
    Archive result = runner.load(fit);
    stored.insert("death/state", result.take("state"));
    stored.insert("death/preprocessing", result.take("preprocessing"));
  });
  return stored;
}

Archive fit_risk(const Workspace& workspace, const std::string& name, int fold, Index death) {
  const Communicator& world = workspace.world;
  std::optional<ModelSpec> spec;
  std::optional<Predictor> predictor;
  TimeOptions time = workspace.study.time;
  std::vector<Index> followed;
  world.agree([&] {
    const Hdf5File file = Hdf5File::open(workspace.model_path(name));
    spec.emplace(stored_spec(file, name, fold));
    predictor.emplace(file, fit_group(fold), workspace.cohort);
    followed = outcomes_named(workspace.cohort, file.read<std::string>("outcomes"));
    time.scale = scale_of_model(file);
  });
  const Index death_place = death < 0 ? -1 : std::ranges::find(followed, death) - followed.begin();
  Archive stored;
  if (death_place == predictor->outcomes()) {
    followed.push_back(death);
    stored = fit_auxiliary_death(workspace, *spec, fold, predictor->encoder().terms());
  }
  if (death >= 0) stored.put_scalar("death/column", death_place);
  DeathScorer death_scorer(stored, workspace.cohort);
  const auto score = [&](std::span<const Index> rows) {
    Matrix<double> scores = predictor->score(rows);
    if (death_place < scores.cols()) return scores;
    const std::vector<double> of_death = death_scorer.score(rows, scores);
    scores.conservativeResize(Eigen::NoChange, death_place + 1);
    scores.col(death_place) = as_array(of_death.data(), scores.rows());
    return scores;
  };
  const RiskProblem problem{world,    workspace.cohort,      time,        spec->model().strata(),
                            followed, predictor->outcomes(), death_place, score};

  const Fit fit{.spec = &*spec, .fold = fold};
  const PreparedFit people(world, workspace, fit, followed);
  const Sample& not_trained_on = people.validation().people > 0 ? people.validation() : people.training();
  const bool calibrate = !spec->model().traits().log_hazard_scores;
  const Hazards hazards = fit_hazards(problem, calibrate ? not_trained_on : people.training(), calibrate);
  stored.insert("", fit_references(problem, hazards, not_trained_on, workspace.study.evaluate));
  if (world.is_root()) stored.insert("", hazards.archive());
  stored.put("strata_columns", problem.strata);
  return stored;
}

}  // namespace

std::filesystem::path risk_path(const Workspace& workspace, const std::string& model, int fold) {
  if (fold != Split::no_fold) return workspace.work_path(model + ".risk", Fingerprint().add(fold));
  return risk_path_beside(workspace.model_path(model));
}

Fingerprint update_risk(const Workspace& workspace, const ModelSpec& spec, const Fingerprint& model) {
  const Communicator& world = workspace.world;
  const EvaluateOptions& options = workspace.study.evaluate;
  if (options.horizons.empty() || spec.model().traits().own_outputs) return model;
  const double start = seconds_elapsed();
  const Index death = competing_death(workspace);
  Fingerprint fingerprint =
      Fingerprint(model).add(options.horizons).add(options.personal).add(options.age_bands);
  if (death >= 0) fingerprint.add(workspace.cohort.outcomes()[death].checksum);

  std::vector<std::filesystem::path> paths;
  bool fitted = false;
  for (int fold = Split::no_fold; fold < workspace.split.folds(); ++fold) {
    if (is_current(world, paths.emplace_back(risk_path(workspace, spec.name(), fold)), fingerprint)) continue;
    if (stop_requested(world)) stop_at_checkpoint();
    Archive stored = fit_risk(workspace, spec.name(), fold, death);
    stored.put_scalar("model_fingerprint", model.text());
    ResultFile file(world, paths.back(), Audience::study_team);
    file.write(stored);
    file.publish(workspace.provenance, fingerprint);
    fitted = true;
  }
  workspace.keep_only(spec.name() + ".risk", paths);
  if (fitted) {
    say(world, "model {}: baseline hazards{} in {}", spec.name(), death >= 0 ? " with competing death" : "",
        describe_seconds(seconds_elapsed() - start));
  }
  return fingerprint;
}

}  // namespace pansurv
