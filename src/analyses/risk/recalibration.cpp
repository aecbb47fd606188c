#include "analyses/risk/recalibration.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cmath>

#include "analyses/evaluation/study_design.hpp"
#include "analyses/risk/calibration.hpp"
#include "analyses/risk/competing_death.hpp"
#include "analyses/risk/references.hpp"
#include "analyses/risk/risk_scorer.hpp"
#include "analyses/risk/risk_step.hpp"
#include "fitting/selection.hpp"
#include "fitting/stacking/stacked_columns.hpp"
#include "fitting/training_people.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

void copy_result(const std::filesystem::path& from, const std::filesystem::path& to, Audience audience) {
  const Descriptor source(from, O_RDONLY);
  Draft draft(to, audience);
  std::vector<char> bytes(1 << 22);
  for (Index offset = 0, count = 1; count != 0; offset += count) {
    count = source ? source.read(offset, bytes.data(), std::ssize(bytes)) : -1;
    if (count < 0) bad_input("{}: cannot be read", from.string());
    draft.write(offset, bytes.data(), count);
  }
  draft.publish();
}

/// A stored model and its hazards, with this cohort's people.
class Recalibration {
 public:
  Recalibration(const Workspace& workspace, const ModelSpec& spec) : workspace_(&workspace) {
    const Communicator& world = workspace.world;
    std::vector<Index> followed;
    world.agree([&] {
      const FittedModel model(workspace.model_path(spec.name()));
      const std::filesystem::path path = risk_path_beside(model.path());
      stored_ = read_with_participant_values(Hdf5File::open(path), "", participant_values_path(path));
      predictor_.emplace(predictor_of(workspace, model, Split::no_fold));
      death_.emplace(workspace, stored_, Split::no_fold);
      followed = outcomes_named(workspace.cohort, model.outcomes());
    });
    hazards_ = Hazards(stored_);
    rows_ = rows_covered(world, workspace, spec, workspace.split.test());
    if (spec.data().missing == DataSelection::Missing::drop) {
      Rows complete;
      world.agree([&] { complete = predictor_->complete(share_of(world, rows_)); });
      rows_ = world.gather_all(complete);
    }
    const std::string where = workspace.study.file.single("predict").where("recalibrate");
    if (std::ssize(rows_) < 10 * recalibration_folds ||
        std::ranges::count(followed, -1) == std::ssize(followed)) {
      bad_input(
          "{}: model {} needs {} participants or more, with follow-up and one of its outcomes under the same "
          "name",
          where, spec.name(), 10 * recalibration_folds);
    }
    const Index cohort_death = competing_death(workspace);
    if (hazards_.death_rule == DeathRule::competes && cohort_death < 0)
      bad_input("{}: death competes in model {}, so this study must give deaths too; set participants.died",
                where, spec.name());
    const Index death = hazards_.has_hazard_of_death() ? death_->column() : -1;
    if (death == hazards_.outcomes() || death_->column() == hazards_.outcomes())
      followed.push_back(cohort_death);
    TimeOptions time = workspace.study.time;
    time.scale = hazards_.scale;
    // The first release gave Fine and Gray's model a hazard of death, like any other.
    const bool subdistribution =
        spec.model().traits().subdistribution && death < 0 && hazards_.death_rule == DeathRule::competes;
    problem_.emplace(
        RiskProblem{world, workspace.cohort, time, stored_.get<std::string>("strata_columns"), followed,
                    hazards_.outcomes(), death, scores_with_death(*predictor_, *death_),
                    sampling_weights_column(workspace.study), hazards_.death_rule, subdistribution});
  }

  /// The risk file from the people outside `fold`. Only the root's is whole.
  Archive without(int fold, bool slopes) const {
    const RiskProblem& problem = problem_.value();
    Rows rows = rows_;
    std::erase_if(rows, [&](Index row) { return recalibration_fold_of(*workspace_, row) == fold; });
    Hazards hazards = hazards_;
    if (hazards.published_horizon == 0) {
      std::vector<ScoreRule> rules = hazards_.rules;
      if (problem.death >= 0) rules[problem.death] = hazards_.rules.back();
      rules.resize(problem.followed.size());
      for (ScoreRule& rule : rules)
        rule.source = std::isnan(rule.slope) ? rule.source : SlopeSource::recalibrated;
      if (slopes) recalibrate_slopes(problem, rows, rules);
      hazards = fit_hazards(problem, std::move(rules), rows, {});
    }
    Archive stored = stored_;
    stored.take("basis");
    stored.take("interval");
    stored.insert("", fit_references(*workspace_, problem, hazards, rows));
    stored.insert("", hazards.archive());
    return stored;
  }

 private:
  const Workspace* workspace_;
  Archive stored_;
  std::optional<Predictor> predictor_;
  std::optional<DeathScorer> death_;
  Hazards hazards_;
  Rows rows_;
  std::optional<RiskProblem> problem_;
};

}  // namespace

bool recalibrates(const Study& study) {
  return study.predict.recalibrate != PredictOptions::Recalibrate::none;
}

int recalibration_fold_of(const Workspace& workspace, Index row) {
  return cross_fold_of(workspace, row, recalibration_folds);
}

std::filesystem::path recalibrated_risk_path(const Workspace& workspace, const std::string& model, int fold) {
  return fold == Split::no_fold ? risk_path_beside(workspace.output() / "models" / (model + ".h5"))
                                : risk_path(workspace, model, fold);
}

Fingerprint update_recalibration(const Workspace& workspace, const ModelSpec& spec,
                                 const Fingerprint& applied) {
  if (!recalibrates(workspace.study)) return applied;
  const Communicator& world = workspace.world;
  const PredictOptions::Recalibrate choice = workspace.study.predict.recalibrate;
  const Fingerprint fingerprint = Fingerprint(applied)
                                      .add(choice)
                                      .add(sampling_weights_column(workspace.study))
                                      .add(workspace.split.fingerprint())
                                      .add(workspace.study.seed())
                                      .add(workspace.study.time.ties)
                                      .add(workspace.study.evaluate.age_bands);
  const std::filesystem::path from = workspace.model_path(spec.name()),
                              to = workspace.output() / "models" / from.filename();
  std::optional<Recalibration> recalibration;
  for (int fold = Split::no_fold; fold < recalibration_folds && spec.predicts_outcomes(); ++fold) {
    const std::filesystem::path path = recalibrated_risk_path(workspace, spec.name(), fold);
    if (is_current(world, path, fingerprint)) continue;
    if (!recalibration) recalibration.emplace(workspace, spec);
    publish_risk_file(workspace, path,
                      recalibration->without(fold, choice == PredictOptions::Recalibrate::slope), fold,
                      fingerprint);
  }
  extend_training_people(workspace, from, to, fingerprint);
  world.on_root([&] {
    if (std::filesystem::exists(participant_values_path(from)))
      copy_result(participant_values_path(from), participant_values_path(to), Audience::study_team);
    copy_result(from, to, Audience::study_team);
  });
  say(world, "model {}: recalibrated as {}; each participant's own risks come from the other nine tenths",
      spec.name(), to.string());
  return fingerprint;
}

}  // namespace pansurv
