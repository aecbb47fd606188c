#include "models/autoencoder/vae.hpp"

#include <cmath>
#include <unordered_map>

#include "core/text.hpp"
#include "gpu/gpu.hpp"
#include "models/autoencoder/vae_views.hpp"
#include "models/networks/gpu_fit.hpp"
#include "models/networks/network_scorer.hpp"
#include "models/score_form.hpp"
#include "models/training_range.hpp"
#include "neural/autoencoder.hpp"
#include "tables/read/cells.hpp"

namespace pansurv {
namespace {

std::vector<double> weights_of_groups(const std::vector<std::string>& entries,
                                      const std::vector<std::string>& groups, const std::string& label) {
  std::vector<double> weights(groups.size(), 1);
  for (const std::string& entry : entries) {
    const std::size_t sign = entry.rfind('=');
    const double weight = sign == std::string::npos
                              ? not_a_number
                              : parse_number(std::string_view(entry).substr(sign + 1), '.');
    if (!std::isfinite(weight) || weight < 0)
      bad_input("{}: group_weights: write '{}' as GROUP=NUMBER, with a number of 0 or more", label, entry);
    const std::string name = entry.substr(0, sign);
    const auto group = std::ranges::find(groups, name);
    if (group == groups.end())
      bad_input("{}: group_weights: the model has no features of a group '{}'; {}", label, name,
                suggest_nearest(name, groups));
    weights[group - groups.begin()] = weight;
  }
  return weights;
}

PackedTerms packed_terms(const FitJob& job, const Sample& sample, TrainingRange& range,
                         const std::vector<TermScale>& scales, Element element) {
  std::optional<PackedTerms> packed;
  job.comm.agree([&] { packed.emplace(scales, element, std::ssize(sample.rows)); });
  range.encode(job, sample,
               [&](Range block, const Matrix<double>& terms) { packed.value().store(block.begin, terms); });
  return std::move(packed.value());
}

void require_autoencoder_fits(const FitJob& job, const TrainingPlan& plan, const Architecture& encoder,
                              const Reconstruction& reconstruction) {
  const Architecture decoder = decoder_for(encoder, reconstruction.outputs());
  require_weights_fit(job, encoder.weight_count() + decoder.weight_count());
  if (plan.gpu == nullptr) return;
  WeightLayout layout;
  for (const Architecture& half : {encoder, decoder}) Network::make(layout, half, plan.element, 2);
  const PackedTerms none(reconstruction.scales(), plan.element, 0);
  require_gpus_hold(
      job, plan, layout,
      {static_cast<double>(none.counts().cols() + none.numbers().columns() * none.numbers().element_size())});
}

/// Stores how well each group is restored, and the mean of those measures for a search to judge by.
void store_reconstruction(const Matrix<double>& tally, const std::vector<std::string>& groups, Archive& fit) {
  using enum Reconstruction::Sum;
  std::vector<double> explained;
  std::vector<double> accuracy;
  double sum = 0;
  double count = 0;
  for (Index g = 0; g < tally.rows(); ++g) {
    explained.push_back(tally(g, squares) > 0 ? 1 - tally(g, squared_errors) / tally(g, squares)
                                              : not_a_number);
    accuracy.push_back(tally(g, classes) > 0 ? tally(g, correct) / tally(g, classes) : not_a_number);
    for (const double measure : {explained.back(), accuracy.back()}) {
      sum += std::isnan(measure) ? 0 : measure;
      count += std::isnan(measure) ? 0 : 1;
    }
  }
  fit.put("reconstruction/group", groups);
  fit.put("reconstruction/r_squared", explained);
  fit.put("reconstruction/accuracy", accuracy);
  fit.put_scalar("validation_criterion", sum / count);
}

/// The features in their original units, with each gap filled from the person's latent means.
class ImputingScorer : public Scorer {
 public:
  ImputingScorer(const Archive& state, std::vector<Index> terms)
      : features_(state.under("features")),
        reconstruction_(features_.scales, features_.features, std::vector<double>(features_.groups.size())),
        architecture_(Architecture::from(state.under("networks/0/architecture"))),
        encoder_(layout_, architecture_, Element::fp32, block_rows, BlockRole::reads_features),
        decoder_(layout_, decoder_for(architecture_, reconstruction_.outputs()), Element::fp32, block_rows,
                 BlockRole::inner),
        weights_(WeightValues(state.under("networks/0/weights")), Element::fp32),
        terms_(std::move(terms)) {}

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    store_terms(terms, encoder_.input(), 0);
    const Matrix<float>& codes = encoder_.score(weights_, nullptr);
    for (Index i = 0; i < block_rows; ++i)
      decoder_.input().store(i, {0, architecture_.outcomes / 2}, &codes(i, 0));
    const Matrix<float>& outputs = decoder_.score(weights_, nullptr);
    scores.resize(block_rows, std::ssize(terms_));
    std::vector<double> originals(terms.cols());
    for (Index i = 0; i < block_rows; ++i) {
      for (Index t = 0; t < terms.cols(); ++t)
        originals[t] = terms(i, t) * features_.scales[t].deviation + features_.scales[t].mean;
      reconstruction_.fill_gaps(&outputs(i, 0), originals.data());
      for (Index j = 0; j < scores.cols(); ++j)
        scores(i, j) = terms_[j] < 0 ? not_a_number : originals[terms_[j]];
    }
  }
  ScoreForm form() const override { return {FilledForm{terms_}}; }
  PlainLayers decoder() const { return decoder_.plain(weights_).trunk; }

 private:
  VaeFeatures features_;
  Reconstruction reconstruction_;
  Architecture architecture_;
  WeightLayout layout_;
  Perceptron encoder_;
  Perceptron decoder_;
  WorkingWeights weights_;
  std::vector<Index> terms_;  ///< of each score; negative if the fit has none of that name
};

std::vector<Index> terms_named(const Encoder& encoder, const std::vector<std::string>& names) {
  std::unordered_map<std::string, Index> places;
  for (Index t = 0; t < encoder.terms(); ++t) places.emplace(encoder.names()[t], t);
  std::vector<Index> terms;
  terms.reserve(names.size());
  for (const std::string& name : names) terms.push_back(places.contains(name) ? places[name] : -1);
  return terms;
}

}  // namespace

VaeModel::VaeModel() {
  training_.hidden = {512};
  training_.style = {Activation::leaky_relu, false, 0.1};
  training_.learning_rate = 1e-3;
  training_.step_sizes = TrainingOptions::StepSizes::weight;
  training_.weight_decay = 0;
  training_.shrinkage = 0;
  training_.averaging = 0;
}

void VaeModel::declare(Keys& keys) {
  training_.declare(keys);
  keys.add("latent", latent_, "The number of latent values.").at_least(1).at_most(8192);
  keys.add("kl_weight", kl_weight_, "The weight of the Kullback-Leibler divergence in the loss.").at_least(0);
  keys.add("warm_up", warm_up_,
           "Epochs over which `kl_weight` rises from 0. `patience` counts from their end.")
      .at_least(0);
  keys.add("group_weights", group_weights_,
           "The weights of feature groups in the loss, such as `proteins=10 metabolites=2`; other groups "
           "weigh 1.");
  keys.choice(
      "scores", scores_, {"latent", "imputed"},
      "What the model gives other models: its `latent` values, or the features with their gaps `imputed`.");
  keys.add("views", views_,
           "People are also encoded from each of these groups alone. Other models take those latent values "
           "as `MODEL:GROUP`.");
}

std::vector<std::string> VaeModel::output_names(const std::vector<Column>& features) const {
  std::vector<std::string> names;
  if (scores_ == Scores::latent) {
    for (int l = 1; l <= latent_; ++l) names.push_back(fmt::format("latent_{}", l));
    for (const std::string& group : views_) {
      if (std::ranges::count(features, group, &Column::group) == 0)
        bad_input("views: the vae has no features of a group '{}'; add it to `features`", group);
      for (int l = 1; l <= latent_; ++l) names.push_back(fmt::format("{}.latent_{}", group, l));
    }
    return names;
  }
  if (!views_.empty()) bad_input("views: this key needs `scores = latent`; remove one of them");
  for (const Column& column : features) {
    if (!column.categorical) names.push_back(column.name);
    for (std::size_t level = 1; level < column.levels.size(); ++level)
      names.push_back(column.name + "=" + column.levels[level]);
  }
  return names;
}

Architecture VaeModel::encoder_for(const FitJob& job) const {
  return {job.encoder.terms(), training_.hidden, 2 * Index{latent_}, training_.style};
}

void VaeModel::check(const FitJob& job) const {
  const TrainingPlan plan = training_.plan_for(job, gpu_in_use());
  const VaeFeatures found(job);
  require_autoencoder_fits(
      job, plan, encoder_for(job),
      {found.scales, found.features, weights_of_groups(group_weights_, found.groups, job.label)});
}

Archive VaeModel::fit(const FitJob& job) const {
  return fit_on_gpus(job, [&](const FitJob& own) { return train(own); });
}

Archive VaeModel::train(const FitJob& job) const {
  TrainingPlan plan = training_.plan_for(job, gpu_in_use());
  plan.warm_up = warm_up_;
  const VaeFeatures found(job);
  const Reconstruction reconstruction(found.scales, found.features,
                                      weights_of_groups(group_weights_, found.groups, job.label));
  const Architecture encoder = encoder_for(job);
  require_autoencoder_fits(job, plan, encoder, reconstruction);
  TrainingRange range(job.encoder.terms());
  const PackedTerms training = packed_terms(job, job.training, range, found.scales, plan.element);
  const PackedTerms validation = packed_terms(job, job.validation, range, found.scales, plan.element);
  const auto learner_in = [&](Element element, Index rows) {
    return std::make_unique<Autoencoder>(job.comm, encoder, reconstruction,
                                         DivergenceSchedule{kl_weight_, warm_up_}, training, validation,
                                         element, rows);
  };
  const auto make = [&](Index /*number*/, Index rows) { return learner_in(plan.element, rows); };
  TrainedNetwork trained = std::move(train_networks(job.comm, 1, make, plan, job.checkpoint).front());

  Archive fit;
  // This last pass is the CPU's, which may lack the bf16 that a GPU has trained in.
  const std::unique_ptr<Autoencoder> finished =
      learner_in(cpu_has_bf16() ? plan.element : Element::fp32, Scorer::block_rows);
  store_reconstruction(finished->tally(trained.weights), found.groups, fit);
  std::vector<Index> means = places_in({0, latent_});
  const WeightValues weights = finished->for_standardised_terms(std::move(trained.weights));
  fit.put_scalar("state/columns", latent_ * (1 + std::ssize(views_)));
  fit.insert("state/networks/0", NetworkScorer::archive_of(encoder, weights, means));
  for (std::size_t view = 0; view < views_.size(); ++view) {
    for (Index& column : means) column += latent_;
    fit.insert(fmt::format("state/networks/{}", view + 1),
               NetworkScorer::archive_of(
                   encoder, encoder_seeing_only(views_[view], job.encoder, found, encoder, weights), means));
  }
  if (scores_ == Scores::imputed) {
    std::vector<Column> columns;
    for (const Index j : job.encoder.columns()) columns.push_back(job.cohort.columns()[j]);
    fit.put("state/imputed_terms", terms_named(job.encoder, output_names(columns)));
  }
  fit.insert("state/features", found.archive());
  fit.insert("history", std::move(trained.history));
  describe_plan(plan, fit);
  return fit;
}

std::unique_ptr<Scorer> VaeModel::scorer(const Archive& state) const {
  if (state.has("imputed_terms"))
    return std::make_unique<ImputingScorer>(state, state.get<Index>("imputed_terms"));
  return std::make_unique<NetworkScorer>(state);
}

PlainLayers decoder_in(const Archive& state) { return ImputingScorer(state, {}).decoder(); }

}  // namespace pansurv
