#include "analyses/risk/risk_step.hpp"

#include <set>

#include "analyses/evaluation/study_design.hpp"
#include "analyses/risk/calibration.hpp"
#include "analyses/risk/competing_death.hpp"
#include "analyses/risk/piece_hazards.hpp"
#include "analyses/risk/references.hpp"
#include "analyses/risk/risk_intervals.hpp"
#include "analyses/risk/risk_scale.hpp"
#include "analyses/risk/risk_scorer.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "fitting/prepared_fit.hpp"
#include "fitting/selection.hpp"
#include "parallel/progress.hpp"
#include "parallel/stop.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

/// Prints each of a model's remarks for the first of its folds that has it.
class RiskRemarks {
 public:
  void add(const Communicator& comm, const std::string& label, const std::string& remark,
           const std::string& counts = "") {
    if (said_.insert(remark).second) say(comm, "{}: {}{}", label, remark, counts);
  }

 private:
  std::set<std::string> said_;
};

/// For each outcome, the terms that its fit could choose from.
std::vector<Index> terms_offered(const FittedModel& model, int fold, const Encoder& encoder, Index outcomes) {
  const auto varies = [&](Index term) { return encoder.deviations()[term] > 0; };
  const bool own = model.has("uses", fold) && !model.spec(fold).model().traits().chooses_terms;
  const std::vector<std::uint8_t> uses =
      own ? model.read<std::uint8_t>("uses", fold) : std::vector<std::uint8_t>();
  std::vector<Index> counts(outcomes);
  for (Index term = 0; term < encoder.terms(); ++term) {
    for (Index k = 0; k < outcomes && varies(term); ++k)
      counts[k] += !own || uses[term * outcomes + k] != 0 ? 1 : 0;
  }
  return counts;
}

/// The rules that need no calibration. An outcome with events but without scores has no features.
std::vector<ScoreRule> settled_rules(const FitNotes& notes, const TrainingSummary& training) {
  std::vector<ScoreRule> rules(training.events.size());
  for (const FitNote& note : notes.list()) {
    if (note.kind == NoteKind::not_fitted && note.outcome >= 0 && training.events[note.outcome] > 0)
      rules[note.outcome] = {0, SlopeSource::constant_score};
  }
  for (Index k = 0; k < std::ssize(rules); ++k) {
    if (training.is_too_rare(k)) rules[k] = {not_a_number, SlopeSource::too_few_cases};
  }
  return rules;
}

Archive fit_risk(const Workspace& workspace, const std::string& name, int fold, Index cohort_death,
                 RiskRemarks& remarks) {
  const Communicator& world = workspace.world;
  std::optional<ModelSpec> spec;
  std::optional<Predictor> predictor;
  TimeOptions time = workspace.study.time;
  std::vector<Index> followed, terms;
  FitNotes notes;
  TrainingSummary summary;
  world.agree([&] {
    const FittedModel model(workspace.model_path(name));
    spec.emplace(model.spec(fold));
    predictor.emplace(predictor_of(workspace, model, fold));
    followed = outcomes_named(workspace.cohort, model.outcomes());
    time.scale = scale_of_risks(workspace, *spec, predictor->encoder(), fold, model.time_scale());
    notes = model.notes(fold);
    summary = model.training(fold);
    terms = terms_offered(model, fold, predictor->encoder(), predictor->outcomes());
  });
  const std::string label =
      "model " + name + (fold == Split::no_fold ? "" : fmt::format(", fold {}", fold + 1));
  const ModelTraits traits = traits_in_cohort(workspace, *spec);
  const Index outcomes = predictor->outcomes();
  const DeathRule death_rule = death_rule_of(workspace, cohort_death);
  const bool subdistribution = traits.subdistribution && death_rule != DeathRule::censors;
  std::vector<ScoreRule> rules = settled_rules(notes, summary);

  Archive stored;
  Index death = -1;
  bool auxiliary = false;
  if (cohort_death >= 0 && !subdistribution && traits.published_horizon == 0) {
    death = std::ranges::find(followed, cohort_death) - followed.begin();
    const std::string flaw = death < outcomes ? flaw_of(notes, summary, death) : "";
    if (!flaw.empty())
      remarks.add(
          world, label,
          fmt::format("its fit of death {}, so risks take the hazard of death from an auxiliary model",
                      flaw));
    auxiliary = death == outcomes || !flaw.empty();
    if (death == outcomes) followed.push_back(cohort_death);
    rules.resize(followed.size());
    if (auxiliary) {
      const Index all_terms = predictor->encoder().terms();
      AuxiliaryDeath fitted = fit_auxiliary_death(workspace, *spec, fold, time.scale, all_terms);
      if (fitted.has_ridge) {
        remarks.add(world, label, "the auxiliary model of death has a ridge",
                    fmt::format(", for {} terms and {} training deaths", all_terms,
                                fitted.result.training().events.at(0)));
      }
      stored.insert("death", fitted.result.take_for_scoring());
    }
    stored.put_scalar("death/column", death);
  }
  const bool death_closed = auxiliary && rules[death].source == SlopeSource::too_few_cases;
  if (auxiliary) rules[death] = {1, SlopeSource::as_fitted};
  DeathScorer death_scorer(workspace, stored, fold);
  // A model's own hazards are those of its training people, whatever their weights.
  std::optional<PieceHazards> pieces;
  if (PieceHazards::come_from(*predictor) && sampling_weights_column(workspace.study).empty())
    pieces.emplace(*predictor);
  const RiskProblem problem{
      world, workspace.cohort, time, spec->model().strata(), followed, outcomes, death,
      scores_with_death(*predictor, death_scorer),
      // Only regressions can be fitted with weights. The study's make any other model's risks the
      // population's.
      traits.hazard_ratios ? spec->model().weights_column() : sampling_weights_column(workspace.study),
      death_rule, subdistribution, pieces ? &*pieces : nullptr};

  Rows training, validation;
  {
    const Fit fit{.spec = &*spec, .fold = fold};
    const PreparedFit people(world, workspace, fit, followed);
    training = world.gather_all(people.training().rows);
    validation = world.gather_all(people.validation().rows);
  }
  Hazards hazards = Hazards::published(outcomes, traits.published_horizon, death_rule);
  if (traits.published_horizon == 0) {
    // Hazards in pieces were calibrated with their fit.
    for (Index k = 0; k < outcomes && pieces; ++k) {
      if (rules[k].source == SlopeSource::none && summary.events[k] > 0)
        rules[k] = {1, SlopeSource::as_fitted};
    }
    if (!pieces)
      calibrate_scores({workspace, problem, *spec, fold, training, validation, summary.events, terms}, rules);
    hazards = fit_hazards(problem, std::move(rules), training, validation);
  }
  if (death_closed) hazards.rules[death] = {not_a_number, SlopeSource::too_few_cases};
  if (hazards.death_rule == DeathRule::nobody_died)
    remarks.add(world, label, "death does not compete, since none of its training participants died");
  stored.insert("", fit_references(workspace, problem, hazards, validation.empty() ? training : validation));
  if (workspace.study.evaluate.personal && (traits.log_hazard_scores || subdistribution) &&
      traits.unpenalised && !traits.chooses_terms) {
    std::optional<FittedModel> model;
    world.agree([&] { model.emplace(workspace.model_path(name)); });
    stored.insert(
        "", fit_risk_intervals(workspace, problem, hazards, *model, fold, predictor->encoder(), training));
  }
  if (world.is_root()) stored.insert("", hazards.archive());
  stored.put("strata_columns", problem.strata);
  stored.put("terms", terms);
  return stored;
}

}  // namespace

std::filesystem::path risk_path(const Workspace& workspace, const std::string& model, int fold) {
  if (fold != Split::no_fold) return workspace.work_path(model + ".risk", Fingerprint().add(fold));
  return risk_path_beside(workspace.model_path(model));
}

void publish_risk_file(const Workspace& workspace, const std::filesystem::path& path, Archive stored,
                       int fold, const Fingerprint& fingerprint) {
  ResultFile file(workspace.world, path, Audience::study_team);
  ParticipantValuesWriter values(workspace.world, participant_values_path(path));
  if (fold == Split::no_fold) values.take_from(stored);
  file.write(stored);
  values.publish_with(file, workspace.provenance, fingerprint);
}

Fingerprint update_risk(const Workspace& workspace, const ModelSpec& spec, const Fingerprint& model) {
  const Communicator& world = workspace.world;
  const EvaluateOptions& options = workspace.study.evaluate;
  if (options.horizons.empty() || !spec.predicts_outcomes()) return model;
  const double start = seconds_elapsed();
  const Index death = competing_death(workspace);
  Fingerprint fingerprint = Fingerprint(model)
                                .add(options.horizons)
                                .add(options.personal)
                                .add(options.age_bands)
                                .add(options.death);
  add_sampling_weights(workspace, fingerprint);
  if (death >= 0) fingerprint.add(workspace.cohort.outcomes()[death].checksum);

  std::vector<std::filesystem::path> paths;
  RiskRemarks remarks;
  bool fitted = false, competes = false;
  for (int fold = Split::no_fold; fold < workspace.split.folds(); ++fold) {
    if (is_current(world, paths.emplace_back(risk_path(workspace, spec.name(), fold)), fingerprint)) continue;
    if (stop_requested(world)) stop_at_checkpoint();
    Archive stored = fit_risk(workspace, spec.name(), fold, death, remarks);
    competes = world.is_root() &&
               stored.scalar<std::uint8_t>("death_rule") == static_cast<std::uint8_t>(DeathRule::competes);
    stored.put_scalar("model_fingerprint", model.text());
    publish_risk_file(workspace, paths.back(), std::move(stored), fold, fingerprint);
    fitted = true;
  }
  workspace.keep_only(spec.name() + ".risk", paths);
  if (fitted) {
    say(world, "model {}: {} in {}", spec.name(),
        spec.model().traits().published_horizon > 0
            ? "risks as published"
            : (competes ? "baseline hazards with competing death" : "baseline hazards"),
        describe_seconds(seconds_elapsed() - start));
  }
  return fingerprint;
}

}  // namespace pansurv
