#include "analyses/evaluation/model_ranking.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "analyses/evaluation/measures.hpp"
#include "analyses/evaluation/study_design.hpp"
#include "fitting/fitted_model.hpp"
#include "fitting/selection.hpp"
#include "fitting/stacking/stacked_columns.hpp"
#include "fitting/stratum_labels.hpp"
#include "plan/study_gate.hpp"
#include "storage/checkpoint.hpp"

namespace pansurv {
namespace {

const std::string ranking_owner = "ranking.job";

// These tell models apart far better than one outcome's interval does, at a small part of the evaluation's
// cost.
constexpr Index most_ranking_people = 20'000, most_ranking_outcomes = 50;
constexpr int most_ranking_resamples = 255;

/// A model in the contest, with its scores by outcome and person.
struct Contender {
  const StoredPredictions* model;
  std::vector<std::vector<float>> scores{};
  std::vector<bool> scored{};  ///< for any outcome
  Draws mean_c{};
};

class ModelContest {
 public:
  ModelContest(const Workspace& workspace, const TestSet& test, const std::vector<StoredPredictions>& models,
               bool on_validation)
      : workspace_(workspace), models_(models), on_validation_(on_validation) {
    const Rows all = on_validation ? workspace.split.validation() : test.rows;
    const Index people = std::min(std::ssize(all), most_ranking_people);
    for (Index i = 0; i < people; ++i) {
      places_.push_back(i * std::ssize(all) / people);
      rows_.push_back(all[places_.back()]);
    }
    choose_models_and_outcomes();
    if (contenders_.size() < 2) return;
    for (Contender& contender : contenders_) read_scores(contender);
    choose_people();
    measure();
  }

  bool has_result() const { return judged_outcomes_ > 0; }
  Archive archive() const;

 private:
  void choose_models_and_outcomes();
  void read_scores(Contender& contender) const;
  void choose_people();
  void measure();

  const Workspace& workspace_;
  const std::vector<StoredPredictions>& models_;
  bool on_validation_;
  std::vector<Index> places_;
  Rows rows_;
  TimeScale scale_ = TimeScale::followup;
  std::vector<Index> outcomes_;
  std::vector<Contender> contenders_;
  std::map<const StoredPredictions*, std::string> why_not_;
  std::vector<bool> members_;
  Index judged_outcomes_ = 0, events_ = 0;
  double widening_ = 1;
};

void ModelContest::choose_models_and_outcomes() {
  const Index on_age = std::ranges::count(models_, TimeScale::age, &StoredPredictions::scale);
  scale_ = 2 * on_age == std::ssize(models_)
               ? models_[0].scale()
               : (2 * on_age > std::ssize(models_) ? TimeScale::age : TimeScale::followup);
  for (const StoredPredictions& model : models_) {
    if (model.scale() == scale_ && model.outcomes().size() > outcomes_.size()) outcomes_ = model.outcomes();
  }
  const std::size_t most = outcomes_.size();
  for (const StoredPredictions& model : models_) {
    std::vector<Index> common = outcomes_;
    std::erase_if(common, [&](Index k) { return std::ranges::count(model.outcomes(), k) == 0; });
    if (model.scale() != scale_) {
      why_not_[&model] = "its C is on another time scale";
    } else if (2 * common.size() < most) {
      why_not_[&model] = "it has under half of the others' outcomes";
    } else {
      outcomes_ = std::move(common);
      contenders_.push_back({&model});
    }
  }
  std::vector<Index> events;
  workspace_.world.agree([&] { events = workspace_.cohort.file().read<Index>("outcomes/events"); });
  std::ranges::stable_sort(outcomes_, std::greater(), [&](Index k) { return events[k]; });
  outcomes_.resize(std::min(std::ssize(outcomes_), most_ranking_outcomes));
  std::ranges::sort(outcomes_);
}

void ModelContest::read_scores(Contender& contender) const {
  const Communicator& world = workspace_.world;
  const Index outcomes = std::ssize(outcomes_);
  contender.scores.assign(outcomes, std::vector(rows_.size(), std::numeric_limits<float>::quiet_NaN()));
  if (on_validation_) {
    const ModelSpec& spec = *workspace_.study.model_named(contender.model->name());
    const Rows covered = rows_covered(world, workspace_, spec, rows_);
    Rows mine(share_of(world, covered).begin(), share_of(world, covered).end());
    std::vector<float> scores;
    world.agree([&] {
      const FittedModel model(workspace_.model_path(spec.name()));
      const std::vector<Index> own = outcomes_named(workspace_.cohort, model.outcomes());
      std::vector<Index> columns;
      for (const Index k : outcomes_) columns.push_back(std::ranges::find(own, k) - own.begin());
      Predictor predictor = predictor_of(workspace_, model, Split::no_fold);
      if (spec.data().missing == DataSelection::Missing::drop) mine = predictor.complete(mine);
      for_blocks(std::ssize(mine), 2048, [&](Range block) {
        const Matrix<double> all = predictor.score(std::span(mine).subspan(block.begin, block.size()));
        for (Index i = 0; i < all.rows(); ++i) {
          for (const Index column : columns) scores.push_back(static_cast<float>(all(i, column)));
        }
      });
    });
    const Rows scored = world.gather_all(mine);
    scores = world.gather_all(scores);
    for (Index i = 0; i < std::ssize(scored); ++i) {
      const Index place = std::ranges::lower_bound(rows_, scored[i]) - rows_.begin();
      for (Index k = 0; k < outcomes; ++k) contender.scores[k][place] = scores[i * outcomes + k];
    }
  } else {
    world.agree([&] {
      for (Index k = 0; k < outcomes; ++k) {
        const std::vector<double> scores = contender.model->read_scores(outcomes_[k]);
        for (std::size_t i = 0; i < places_.size(); ++i)
          contender.scores[k][i] = static_cast<float>(scores[places_[i]]);
      }
    });
  }
  for (std::size_t i = 0; i < rows_.size(); ++i)
    contender.scored.push_back(
        std::ranges::any_of(contender.scores, [&](const auto& own) { return !std::isnan(own[i]); }));
}

/// Those whom all models score. A model that would leave under a twentieth of them drops out instead.
void ModelContest::choose_people() {
  const auto people_of = [](const Contender& contender) {
    return std::ranges::count(contender.scored, true);
  };
  std::ranges::stable_sort(contenders_, std::greater(), people_of);
  members_ = contenders_[0].scored;
  const Index most = people_of(contenders_[0]);
  for (const Contender& contender : contenders_) {
    std::vector<bool> common = members_;
    for (std::size_t i = 0; i < common.size(); ++i) common[i] = common[i] && contender.scored[i];
    if (20 * std::ranges::count(common, true) >= most) {
      members_ = std::move(common);
    } else {
      why_not_[contender.model] = "it scores too few of the others' people";
    }
  }
  std::erase_if(contenders_, [&](const Contender& contender) { return why_not_.contains(contender.model); });
}

void ModelContest::measure() {
  EvaluateOptions options;
  const int resamples = std::min(workspace_.study.evaluate.bootstrap, most_ranking_resamples);
  std::vector<std::string> columns;
  for (const Contender& contender : contenders_)
    std::ranges::copy(contender.model->strata(scale_), std::back_inserter(columns));
  FollowUp follow_up;
  std::vector<double> weights;
  std::vector<int> strata, folds;
  workspace_.world.agree([&] {
    follow_up = workspace_.cohort.follow_up(rows_, outcomes_);
    weights = sampling_weights_of(workspace_, rows_);
    strata = stratum_numbers(Communicator::self(), workspace_.cohort, rows_, columns);
  });
  strata.resize(rows_.size());
  std::vector<std::uint64_t> keys;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    keys.push_back(workspace_.split.key_of(rows_[i]));
    folds.push_back(std::max(workspace_.split.fold_of(rows_[i]), 0));
    strata[i] = strata[i] * std::max(workspace_.split.folds(), 1) + folds[i];
  }
  Followed people(std::move(follow_up), scale_, folds, strata, members_, 0, false);
  people.set_design(weights, {});
  people.set_clusters(keys);
  widening_ = widening_of_resamples(people.clusters());
  Bootstrap bootstrap(workspace_.study.seed(), std::move(keys), resamples);
  for (Contender& contender : contenders_) contender.mean_c.assign(resamples + 1, 0);
  for (Index k = 0; k < std::ssize(outcomes_); ++k) {
    std::vector<OutcomePredictions> predictions;
    for (const Contender& contender : contenders_)
      predictions.push_back({{contender.scores[k].begin(), contender.scores[k].end()}, {}, {}});
    for (const OutcomePredictions& other : predictions) predictions[0].restrict_to(other);
    std::vector<Estimate> found;
    for (OutcomePredictions& own : predictions) {
      own.restrict_to(predictions[0]);
      found.push_back(measure_outcome(workspace_.world, bootstrap, options, people, k, own)
                          .named.at("c_index")
                          .estimates[0]);
    }
    if (found[0].events < workspace_.study.evaluate.min_events || std::isnan(found[0].draws[0])) continue;
    ++judged_outcomes_;
    events_ += found[0].events;
    for (std::size_t c = 0; c < found.size(); ++c) {
      const Draws& draws = found[c].draws;
      for (std::size_t d = 0; d < draws.size(); ++d)
        contenders_[c].mean_c[d] += std::isnan(draws[d]) ? draws[0] : draws[d];
    }
  }
  for (Contender& contender : contenders_) {
    for (double& sum : contender.mean_c) sum /= static_cast<double>(std::max<Index>(judged_outcomes_, 1));
  }
  std::ranges::stable_sort(contenders_, std::greater(),
                           [](const Contender& contender) { return contender.mean_c[0]; });
}

/// The table's rows, best first.
Archive ModelContest::archive() const {
  std::vector<std::string> names, notes;
  std::vector<double> numbers;  // rank, C, and the distance from the best with its interval
  for (const Contender& contender : contenders_) {
    names.push_back(contender.model->name());
    if (!has_result()) {
      numbers.insert(numbers.end(), {contenders_.size() == 1 ? 1 : not_a_number, not_a_number, not_a_number,
                                     not_a_number, not_a_number});
      notes.emplace_back(contenders_.size() == 1 ? "no other model can be compared with it"
                                                 : "not ranked: no outcome has enough events");
      continue;
    }
    const Contender& best = contenders_[0];
    Draws gap = best.mean_c;
    std::ranges::transform(gap, contender.mean_c, gap.begin(), std::minus());
    double error = &contender == &best ? not_a_number : resampled_error(std::span(gap).subspan(1));
    error *=
        widening_ * cross_validation_factor(gap[0] / error, best.model->terms_learnt_from_folds() +
                                                                contender.model->terms_learnt_from_folds());
    const auto [lower, upper] = interval_of(IntervalKind::of_events, gap[0], error, events_);
    numbers.insert(numbers.end(),
                   {static_cast<double>(names.size()), contender.mean_c[0], gap[0], lower, upper});
    notes.emplace_back(lower <= 0 ? "cannot be told apart from the best" : "");
  }
  if (has_result() && !on_validation_) notes[0] = "chosen on the people who also judge it, which flatters it";
  for (const auto& [model, why] : why_not_) {
    names.push_back(model->name());
    notes.push_back("not ranked: " + why);
    numbers.insert(numbers.end(), 5, not_a_number);
  }
  Archive stored;
  stored.put("model", names);
  stored.put("note", notes);
  stored.put("numbers", numbers);
  stored.put_scalar(
      "judged_on",
      std::string(on_validation_ ? "validation" : (workspace_.split.folds() > 0 ? "folds" : "test")));
  stored.put_scalar("scale", std::string(name_of(scale_)));
  stored.put("counts", std::vector<Index>{judged_outcomes_, std::ranges::count(members_, true), events_});
  return stored;
}

void write_ranking_tables(const Workspace& workspace, const std::vector<StoredPredictions>& models,
                          const Archive& ranking) {
  using enum ColumnType;
  Gate gate = gate_of(workspace.study);
  ResultTable& ranks = gate.table("model_ranking", {{"model", text},
                                                    {"rank", integer},
                                                    {"judged_on", text},
                                                    {"scale", text},
                                                    {"outcomes", integer},
                                                    {"people", count},
                                                    {"c_index", estimate},
                                                    {"behind_best", estimate},
                                                    {"lower", estimate},
                                                    {"upper", estimate},
                                                    {"note", note}});
  ResultTable& evaluated =
      gate.table("evaluated",
                 {{"model", text}, {"held_out", count}, {"left_out_as_training", count}, {"weights", text}});
  const Index held_out = std::ssize(workspace.split.test());
  for (std::size_t m = 0; m < models.size(); ++m) {
    const Index learnt_from = std::ssize(models[m].learnt_from());
    evaluated.add_row({.people = held_out}, {models[m].name(), held_out - learnt_from, learnt_from,
                                             sampling_weights_column(workspace.study)});
    const auto& counts = ranking.get<Index>("counts");
    const std::span<const double> own = std::span(ranking.get<double>("numbers")).subspan(5 * m, 5);
    ranks.add_row({.people = counts[1], .cell = counts[2]},
                  {ranking.get<std::string>("model")[m], own[0], ranking.scalar<std::string>("judged_on"),
                   ranking.scalar<std::string>("scale"), counts[0], counts[1], own[1], own[2], own[3], own[4],
                   ranking.get<std::string>("note")[m]});
  }
  gate.publish();
}

}  // namespace

std::string update_model_ranking(const Workspace& workspace, const TestSet& test,
                                 const std::vector<StoredPredictions>& models, Fingerprint settings) {
  for (const StoredPredictions& model : models) settings.add(model.name()).add(model.fingerprint());
  const std::filesystem::path path = workspace.work_path(ranking_owner, settings);
  Checkpoint finished(workspace.world, path, infinity, workspace.provenance);
  std::optional<Archive> ranking = finished.load();
  if (!ranking) {
    if (workspace.split.folds() == 0 && !workspace.split.validation().empty()) {
      const ModelContest contest(workspace, test, models, true);
      if (contest.has_result()) ranking = contest.archive();
    }
    if (!ranking) ranking = ModelContest(workspace, test, models, false).archive();
    finished.save(*ranking);
  }
  workspace.keep_only(ranking_owner, {path});
  workspace.world.on_root([&] { write_ranking_tables(workspace, models, *ranking); });
  const std::vector<Index>& counts = ranking->get<Index>("counts");
  if (counts[0] == 0) return "";
  const Index rivals = std::ranges::count_if(places_in({1, std::ssize(models)}), [&](Index m) {
    return ranking->get<double>("numbers")[5 * m + 3] <= 0;
  });
  const std::string judged_on = ranking->scalar<std::string>("judged_on");
  return fmt::format(
      "\nhighest mean C on the same {} {} participants: {}{}", counts[1],
      judged_on == "folds" ? "held-out" : judged_on, ranking->get<std::string>("model")[0],
      rivals > 0 ? fmt::format("; {} other model(s) cannot be told apart from it", rivals) : "");
}

void remove_model_ranking(const Workspace& workspace) { write_ranking_tables(workspace, {}, {}); }

}  // namespace pansurv
