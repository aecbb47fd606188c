#include "models/trees/tree_models.hpp"

#include <cmath>

#include "core/timing.hpp"
#include "models/trees/raw_terms.hpp"
#include "models/trees/shared_trees.hpp"
#include "models/trees/tree_samples.hpp"
#include "models/trees/tree_scorer.hpp"
#include "trees/forest.hpp"

namespace pansurv {

/// What was grown for one outcome.
struct OutcomeTrees {
  TreeEnsemble trees;
  double start = not_a_number;  ///< added to the trees' sum
  double validation_loss = not_a_number;
  std::vector<GrownTree> boosted{};  ///< the same trees with their gains; empty for a forest
};

namespace {

/// What the jobs of one fit have in common.
struct PreparedTrees {
  PreparedTrees(const FitJob& job, int bins, bool sparse) : samples(job, bins, sparse) {}

  TreeSamples samples;
  std::optional<FeatureSample> for_selection;
};

int within_budget(const FitJob& job, int count) { return static_cast<int>(std::ceil(job.budget * count)); }

}  // namespace

void TreeModel::declare_growth(Keys& keys) {
  options_.labels.declare(keys);
  keys.add("depth", options_.depth,
           "The most splits from root to leaf; 0 is any number, for use with `leaves`.")
      .at_least(0)
      .at_most(30);
  keys.add("leaves", options_.leaves,
           "Above 0, trees grow leaf-wise, best split first, up to this many leaves.")
      .at_least(0)
      .at_most(1e6);
  keys.add("min_child_weight", options_.min_child_weight,
           "About the fewest events that a leaf must expect. `auto` is 0.5 for boosting. For a forest it "
           "falls from 5 to 1 as more of the features are mostly zero.")
      .above(0)
      .unset_as("auto");
  keys.add("subsample", options_.subsample, "The share of the people that each tree sees.")
      .above(0)
      .at_most(1);
  keys.add("bins", options_.bins,
           "The most bins into which a number is cut. `auto` is 32, and more than 255 count as 255.")
      .at_least(2)
      .at_most(65536)
      .unset_as("auto");
  keys.add(
      "sparse", options_.sparse,
      "Saves memory and time by leaving out a value that 80% of the people have. The trees stay the same.");
}

ModelTraits TreeModel::traits_of(bool needs_validation) const {
  return {.stops_early = needs_validation,
          .random = true,
          .selects = options_.selection.on(),
          .outcomes_per_job = 2,
          .bytes_per_term = 2,
          .holds_sparse_terms = true};
}

BoostingSettings TreeModel::common_settings(const FitJob& job, double usual_child_weight) const {
  return {.growth = {.depth = options_.depth > 0 || options_.leaves > 0 ? options_.depth : 30,
                     .leaves = options_.leaves,
                     .min_child_weight = options_.min_child_weight.value_or(usual_child_weight),
                     .subsample = options_.subsample},
          .seed = job.seed};
}

void TreeModel::adapt_terms(const TermsJob& job, Archive& preprocessing) const {
  use_raw_terms(job.features.columns(), preprocessing);
}

std::unique_ptr<OutcomeLoss> TreeModel::likelihood_of(const Communicator& comm, const FollowUp& follow_up,
                                                      LabelRule rule, std::optional<double> start) const {
  if (options_.objective == Objective::logistic)
    return logistic_loss(comm, follow_up, rule, options_.class_weights == ClassWeights::balanced, start);
  const Distribution distribution =
      options_.noise == Noise::weibull ? Distribution::weibull : Distribution::lognormal;
  return failure_time_loss(comm, follow_up, distribution, options_.scale, start);
}

Archive TreeModel::fit(const FitJob& job) const {
  auto& prepared = job.prepared.get<PreparedTrees>(job, bins(), options_.sparse);
  std::optional<ShapSelection> selection;
  if (options_.selection.on()) {
    if (!prepared.for_selection) prepared.for_selection.emplace(job, options_.selection.people);
    selection.emplace(options_.selection, job, *prepared.for_selection);
  }
  const LabelRule rule(options_.objective == Objective::logistic
                           ? options_.labels.horizon_days(job.comm, job.training.follow_up)
                           : std::nullopt);
  std::optional<BySample<RiskSets>> risk_sets;
  if (options_.objective == Objective::cox) risk_sets.emplace(risk_sets_by_sample(job));
  const Timed timed(Activity::optimiser);
  BoostingContext context(job.comm, prepared.samples.people, settings_for(job, prepared.samples));

  std::vector<TreeEnsemble> ensembles;
  std::vector<double> starts, losses;
  std::vector<Index> rounds;
  FitNotes notes;
  for (Index k = job.outcomes.begin; k < job.outcomes.end; ++k) {
    const auto loss_of = [&](int s, std::optional<double> start) {
      const FollowUp& follow_up = (s == 0 ? job.training : job.validation).follow_up;
      if (!risk_sets) return likelihood_of(job.comm, part_of(follow_up, {k, k + 1}), rule, start);
      return cox_loss((*risk_sets)[s], k - job.outcomes.begin, Vector<float>::Zero(follow_up.people()), 1);
    };
    const std::unique_ptr<OutcomeLoss> training = loss_of(0, std::nullopt);
    OutcomeTrees grown;
    if (training->informative()) {
      grown = grow(context, *training, *loss_of(1, training->start()), k);
    } else if (options_.objective == Objective::logistic) {
      notes.add(k, FitNotes::all, NoteKind::not_fitted,
                "no cases, or no controls, among the training participants");
    }
    if (selection) selection->add(grown.trees, grown.boosted);
    starts.push_back(grown.start);
    rounds.push_back(std::ssize(grown.trees.roots()));
    losses.push_back(grown.validation_loss);
    ensembles.push_back(std::move(grown.trees));
  }

  Archive fit;
  fit.insert("state/trees", archive_of(ensembles));
  fit.put("state/start", starts);
  fit.put("history/rounds", rounds);
  fit.put("history/validation_loss", losses);
  notes.store_in(fit);
  if (selection) selection->store_in(fit);
  fit.put_scalar("state/excess_risk", gives_excess_risk() ? 1 : 0);
  return fit;
}

std::unique_ptr<Scorer> TreeModel::scorer(const Archive& state) const { return tree_scorer(state); }

void BoostedTreesModel::declare(Keys& keys) {
  keys.choice("objective", options_.objective, {"cox", "logistic", "aft"},
              "What the trees predict: the hazard (`cox`), being a case (`logistic`), or the time to the "
              "event (`aft`).");
  keys.choice("shared", shared_, {"auto", "yes", "no"},
              "Whether the outcomes [share trees](methods/trees.md#shared-trees). `no` fits "
              "each outcome alone. `auto` shares them wherever the other keys allow.");
  keys.choice("class_weights", options_.class_weights, {"none", "balanced"},
              "For `logistic`: `balanced` gives the cases together the weight of the controls.");
  keys.choice("distribution", options_.noise, {"lognormal", "weibull"},
              "For `aft`: the distribution of the time to the event.");
  keys.add("scale", options_.scale, "For `aft`: the scale of log time's noise.").at_least(0.05).at_most(100);
  keys.add("rounds", rounds_, "The most trees for each outcome, and for each shared factor.")
      .at_least(1)
      .at_most(1e5);
  keys.add("patience", patience_,
           "Stops after this many rounds without a better validation loss, and keeps the best round; 0 keeps "
           "all rounds. Shared trees wait for at least half as many rounds as their best one took.")
      .at_least(0);
  keys.add("learning_rate", learning_rate_, "The share of each tree's step that is taken.")
      .above(0)
      .at_most(1);
  declare_growth(keys);
  keys.add("feature_share", feature_share_, "The share of the features that each tree sees.")
      .above(0)
      .at_most(1);
  keys.add("ridge", ridge_, "Shrinks the values of small leaves, as XGBoost's `lambda` does.").at_least(0);
  keys.add("min_gain", min_gain_, "The least gain of a split, as XGBoost's `gamma`.").at_least(0);
  keys.add("max_step", max_step_, "The largest value of a leaf before the learning rate.")
      .above(0)
      .at_most(1e6);
  options_.selection.declare(keys);
}

ModelTraits BoostedTreesModel::traits() const {
  ModelTraits traits = traits_of(patience_ > 0);
  if (shares()) traits.outcomes_per_job = 0;
  traits.tunes_each_outcome = patience_ > 0;
  return traits;
}

void BoostedTreesModel::check(const FitJob& job) const {
  if (shared_ == Shared::yes && !can_share())
    bad_input("{}: shared trees take the Cox loss and no `select`; set `shared` to `auto`", job.label);
}

Archive BoostedTreesModel::fit(const FitJob& job) const {
  check(job);
  if (!shares()) return TreeModel::fit(job);
  const TreeSamples samples(job, bins(), options_.sparse);
  return fit_shared_trees(job, samples, settings_for(job, samples));
}

BoostingSettings BoostedTreesModel::settings_for(const FitJob& job, const TreeSamples& /*samples*/) const {
  // The ridge keeps small leaves modest, so that a rare code may have one.
  BoostingSettings settings = common_settings(job, 0.5);
  settings.growth.ridge = ridge_;
  settings.growth.min_gain = min_gain_;
  settings.rounds = within_budget(job, rounds_);
  settings.patience = patience_;
  settings.learning_rate = learning_rate_;
  settings.max_step = max_step_;
  settings.feature_share = feature_share_;
  // A selection must give weak features the same chance in every tree.
  settings.screens = !options_.selection.on();
  if (shares()) {
    settings.growth.split_noise = 0.7;
    // A loss that has fallen slowly for long, as it does with rare codes, often pauses before it falls again.
    settings.patience_per_round = 0.5;
  }
  return settings;
}

OutcomeTrees BoostedTreesModel::grow(BoostingContext& context, OutcomeLoss& training, OutcomeLoss& validation,
                                     Index outcome) const {
  ScoreBooster booster(context, {&training, &validation}, outcome, learning_rate_);
  // If the validation people have no events, `patience` rounds are the safe guess.
  const bool judged = patience_ > 0 && validation.informative();
  const int most =
      judged || patience_ == 0 ? context.settings.rounds : std::min(context.settings.rounds, patience_);
  while (booster.rounds() < most && !(judged && booster.finished())) booster.add_tree();
  const int kept = judged ? std::max(1, booster.best_round()) : most;
  const auto trees = std::span(booster.trees()).first(kept);
  return {ensemble_of(trees, context.binning()),
          training.start(),
          judged ? booster.validation_loss(kept) : not_a_number,
          {trees.begin(), trees.end()}};
}

RandomForestModel::RandomForestModel() {
  options_.depth = 12;
  options_.subsample = 0.632;
}

void RandomForestModel::declare(Keys& keys) {
  keys.choice("objective", options_.objective, {"cox", "logistic"},
              "What the trees predict: the hazard (`cox`), or being a case (`logistic`).");
  keys.add("trees", trees_, "The number of trees for each outcome.").at_least(1).at_most(1e4);
  declare_growth(keys);
  keys.add("feature_share", feature_share_,
           "The share of the features that each split tries; `auto` tries the square root of their number.")
      .above(0)
      .at_most(1)
      .unset_as("auto");
}

BoostingSettings RandomForestModel::settings_for(const FitJob& job, const TreeSamples& samples) const {
  // Without a ridge, small leaves are noisy. But a rare code can only be split off into a small leaf.
  const std::vector<FeatureBins>& features = samples.binning.features;
  const auto count = static_cast<double>(features.size());
  const auto rare = static_cast<double>(std::ranges::count_if(features, &FeatureBins::has_usual_value));
  BoostingSettings settings = common_settings(job, 5 / (1 + 4 * rare / count));
  settings.growth.ridge = 0;
  settings.growth.sample_use = SampleUse::leaves;
  settings.growth.features_per_split =
      std::max<Index>(1, std::llround(feature_share_ ? *feature_share_ * count : std::sqrt(count)));
  settings.rounds = within_budget(job, trees_);
  return settings;
}

// Without features, slope = expected - observed. With the expected as curvature, a leaf is observed /
// expected - 1.
OutcomeTrees RandomForestModel::grow(BoostingContext& context, OutcomeLoss& training,
                                     OutcomeLoss& /*validation*/, Index outcome) const {
  Eigen::ArrayXf expected = as_array(training.derivatives().curvatures, (*context.people)[0].people());
  if (options_.objective == Objective::logistic)
    expected *= static_cast<float>(1 + std::exp(training.start()));
  return {.trees =
              grow_forest(context.grower, context.binning(), {training.derivatives().slopes, expected.data()},
                          context.settings.rounds, Random(context.settings.seed, Purpose::batches, outcome)),
          .start = 0};
}

}  // namespace pansurv
