#include "analyses/prediction/prediction_step.hpp"

#include "analyses/prediction/input_flags.hpp"
#include "analyses/risk/risk_writer.hpp"
#include "cohort/landmarks.hpp"
#include "core/text.hpp"
#include "fitting/selection.hpp"
#include "fitting/stacking/stacked_columns.hpp"
#include "fitting/stratum_labels.hpp"
#include "parallel/progress.hpp"
#include "storage/output_folder.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

/// Scores each person with the fit that left them out. Someone outside the model's `where`, or incomplete
/// under `missing = drop`, scores NaN.
class HeldOutScorer {
 public:
  /// Collective.
  HeldOutScorer(const Workspace& workspace, const ModelSpec& spec)
      : workspace_(&workspace),
        latent_(spec.gives_latent_values()),
        complete_only_(spec.data().missing == DataSelection::Missing::drop),
        eligible_(rows_covered(workspace.world, workspace, spec, workspace.split.test())) {
    workspace.world.agree([&] {
      const FittedModel model(workspace.model_path(spec.name()));
      outcomes_ = model.outcomes();
      for (const int fold : scoring_folds(workspace.split))
        predictors_.emplace(fold, predictor_of(workspace, model, fold));
    });
  }

  const std::vector<std::string>& outcomes() const { return outcomes_; }
  Index replicates() const { return predictors_.begin()->second.replicates(); }
  /// The replicates' mean; or the first of them, if their axes differ.
  Matrix<double> combined(std::vector<Matrix<double>> scores) const {
    return latent_ ? scores.front() : Predictor::mean_of(std::move(scores));
  }
  Index scored() const { return scored_; }
  /// Which of the rows of the last call of score() the model covers.
  const std::vector<bool>& last_scored() const { return last_scored_; }

  /// For each replicate, [rows, outcomes].
  std::vector<Matrix<double>> score(std::span<const Index> rows) {
    std::vector<Matrix<double>> scores(
        replicates(), Matrix<double>::Constant(std::ssize(rows), std::ssize(outcomes_), not_a_number));
    last_scored_.assign(rows.size(), false);
    for (auto& entry : predictors_) {
      Predictor& predictor = entry.second;
      Rows taken;
      std::ranges::copy_if(rows, std::back_inserter(taken), [&](Index row) {
        return workspace_->split.fold_of(row) == entry.first && std::ranges::binary_search(eligible_, row);
      });
      if (complete_only_) taken = predictor.complete(taken);
      const std::vector<Matrix<double>> found = predictor.score_each(taken);
      for (Index i = 0; i < std::ssize(taken); ++i) {
        const Index place = std::ranges::lower_bound(rows, taken[i]) - rows.begin();
        last_scored_[place] = true;
        for (std::size_t r = 0; r < scores.size(); ++r) scores[r].row(place) = found[r].row(i);
      }
      scored_ += std::ssize(taken);
    }
    return scores;
  }

  Index unseen_levels() const {
    Index cells = 0;
    for (const auto& entry : predictors_) {
      for (const Index count : entry.second.encoder().unseen_levels()) cells += count;
    }
    return cells;
  }
  std::vector<std::string> features_with_unseen_levels() const {
    std::vector<std::string> names;
    for (const auto& entry : predictors_)
      std::ranges::move(entry.second.encoder().features_with_unseen_levels(), std::back_inserter(names));
    return names;
  }

 private:
  const Workspace* workspace_;
  bool latent_;
  bool complete_only_;
  Rows eligible_;
  std::vector<std::string> outcomes_;
  std::map<int, Predictor> predictors_;
  Index scored_ = 0;
  std::vector<bool> last_scored_;
};

template <class Stored>
void write_scores(const Communicator& world, HeldOutScorer& scorer, const Rows& rows,
                  const std::string& label, std::optional<RiskWriter>& risks, ResultFile& file) {
  const Shape shape{std::ssize(rows), std::ssize(scorer.outcomes())};
  const RowWriter<Stored> mean_rows = file.reserve<Stored>("score", shape);
  std::vector<RowWriter<Stored>> replicate_rows;
  for (Index r = 0; r < scorer.replicates() && scorer.replicates() > 1; ++r) {
    replicate_rows.push_back(file.reserve<Stored>(fmt::format("replicates/{}", r), shape));
  }
  const Range mine = world.share(std::ssize(rows));
  Progress progress(world, label, static_cast<double>(mine.size()));
  world.agree([&] {
    const Index block_rows = round_up((1 << 21) / (shape[1] * scorer.replicates()) + 1,
                                      risks ? RiskWriter::block_rows : 4 * Scorer::block_rows);
    for_blocks(mine.size(), block_rows, [&](Range block) {
      const Range places{mine.begin + block.begin, mine.begin + block.end};
      const auto write = [&](const RowWriter<Stored>& writer, const Matrix<double>& scores) {
        writer.write(places, std::vector<Stored>(scores.data(), scores.data() + scores.size()).data());
      };
      const std::span<const Index> these = std::span(rows).subspan(places.begin, places.size());
      std::vector<Matrix<double>> scores = scorer.score(these);
      for (std::size_t r = 0; r < replicate_rows.size(); ++r) write(replicate_rows[r], scores[r]);
      const Matrix<double> mean = scorer.combined(std::move(scores));
      write(mean_rows, mean);
      if (risks) risks->write(places, these, scorer.last_scored(), mean);
      progress.update(static_cast<double>(block.end));
    });
  });
}

}  // namespace

Fingerprint update_predictions(const Workspace& workspace, const ModelSpec& spec, const Fingerprint& model,
                               const std::function<void(const Fingerprint&)>& before_replacing) {
  const Communicator& world = workspace.world;
  const std::filesystem::path path = workspace.predictions_path(spec.name());
  const Fingerprint fingerprint = Fingerprint(model).add("predictions");
  const Rows rows = workspace.split.test();
  // The text of earlier predictions would pass for that of these.
  world.on_root([&] { remove_result(std::filesystem::path(path).replace_extension(".csv")); });
  if (rows.empty()) {
    // Predictions from an earlier split would pass for this model's.
    before_replacing(fingerprint);
    world.on_root([&] { remove_result(path); });
    return fingerprint;
  }
  if (is_current(world, path, fingerprint)) return fingerprint;

  HeldOutScorer scorer(workspace, spec);
  const InputFlags flags(workspace, spec.name(), rows);
  ResultFile file(world, path, Audience::study_team);
  const std::span<const Index> mine = share_of(world, rows);
  std::vector<std::string> ids;
  world.agree([&] { ids = workspace.cohort.ids(mine); });
  std::vector<int> folds;
  for (const Index row : mine) folds.push_back(workspace.split.fold_of(row) + 1);
  file.write_shares("id", ids);
  file.write_shares("row", Rows(mine.begin(), mine.end()));
  file.write_shares("fold", folds);
  if (has_landmarks(workspace.cohort))
    file.write_shares("landmark", landmarks_of(world, workspace.cohort, mine));
  file.write_shares("flags/bits", flags.bits());
  const std::string label = "model " + spec.name();
  const bool floats = spec.model().traits().float_scores;
  std::optional<RiskWriter> risks;
  if (!workspace.study.evaluate.horizons.empty() && spec.predicts_outcomes())
    risks.emplace(workspace, spec.name(), scorer.outcomes(), std::ssize(rows), floats, file);
  if (floats) {
    write_scores<float>(world, scorer, rows, label + ", scoring", risks, file);
  } else {
    write_scores<double>(world, scorer, rows, label + ", scoring", risks, file);
  }
  if (risks) risks->finish();

  const Index left_out = std::ssize(rows) - world.sum_of(scorer.scored());
  const Index unseen = world.sum_of(scorer.unseen_levels());
  Archive description;
  description.put("outcomes", scorer.outcomes());
  description.put_scalar("not_scored", left_out);
  description.put_scalar("unseen_levels", unseen);
  description.insert("flags", flags.counts());
  file.write(description);
  before_replacing(fingerprint);
  file.publish(workspace.provenance, fingerprint);
  flags.warn();
  if (spec.gives_latent_values() && workspace.split.folds() > 0)
    say(world,
        "warning: {}: each fold's latent values have axes of their own, so compare people only within a "
        "`fold`",
        label);
  if (left_out > 0)
    say(world, "{}: {} of {} held-out participants have no score, by `where`, `requires` or `missing`", label,
        left_out, rows.size());
  if (unseen > 0) {
    const std::string columns = joined(distinct_labels(world, scorer.features_with_unseen_levels()), ", ");
    say(world, "{}: {} held-out values are of a category that training never saw, and count as missing{}",
        label, unseen, columns.empty() ? "" : "; see " + columns);
  }
  return fingerprint;
}

}  // namespace pansurv
