#include "models/networks/network_model.hpp"

#include <cmath>

#include "cohort/outcome_subset.hpp"
#include "gpu/gpu.hpp"
#include "models/networks/gpu_fit.hpp"
#include "models/networks/label_embeddings.hpp"
#include "models/networks/network_scorer.hpp"
#include "models/networks/network_terms.hpp"
#include "models/networks/sparse_terms.hpp"
#include "neural/outcome_learner.hpp"

namespace pansurv {
namespace {

std::vector<Architecture> architectures_of(const Architecture& common,
                                           const std::vector<std::vector<Index>>& shares) {
  std::vector<Architecture> architectures;
  for (const std::vector<Index>& share : shares)
    architectures.emplace_back(common).outcomes = std::ssize(share);
  return architectures;
}

void require_networks_fit(const FitJob& job, const TrainingPlan& plan,
                          const std::vector<Architecture>& architectures) {
  double weights = 0;
  for (const Architecture& architecture : architectures) weights += architecture.weight_count();
  require_weights_fit(job, weights);
  if (plan.gpu == nullptr || architectures.empty()) return;
  const Architecture& largest = *std::ranges::max_element(architectures, {}, &Architecture::outcomes);
  WeightLayout layout;
  Network::make(layout, largest, plan.element, 2);
  // The validation people's scores are all kept, and so are their labels.
  require_gpus_hold(job, plan, layout,
                    {(plan.element == Element::bf16 ? 2 : 4) * static_cast<double>(largest.input_width()),
                     8 * static_cast<double>(largest.outcomes)});
}

/// With several networks, an epoch's seconds are those of all that lasted so long.
Archive history_of(const std::vector<TrainedNetwork>& networks) {
  if (networks.size() == 1) return networks.front().history;
  Archive history;
  std::vector<double> seconds;
  for (std::size_t n = 0; n < networks.size(); ++n) {
    const std::vector<double>& own = networks[n].history.get<double>("seconds");
    seconds.resize(std::max(seconds.size(), own.size()));
    std::transform(own.begin(), own.end(), seconds.begin(), seconds.begin(), std::plus());
    history.put(fmt::format("networks/{}/validation_loss", n),
                networks[n].history.dataset("validation_loss"));
  }
  history.put("seconds", seconds);
  return history;
}

}  // namespace

void NetworkModel::declare(Keys& keys) {
  training_.declare(keys);
  keys.add("factors", factors_,
           "The number of factors through which outcomes share what they learn; 0 for none. `auto` is 32 "
           "after a single hidden layer without branches, and otherwise 0.")
      .at_least(0)
      .at_most(16384)
      .unset_as("auto");
  keys.choice("separate", separate_, {"no", "category", "disease"},
              "One network for all outcomes, for each category of them, or for each one.");
  keys.add(
      "embeddings", embeddings_,
      "A table with a fixed [vector for each outcome](methods/networks.md#label-embeddings-popdx-and-cati).");
  keys.add("hierarchy", hierarchy_,
           "Computes such vectors, of up to this length, from the tree of the outcomes' codes; 0 for none.")
      .at_least(0);
  declare_activation(keys, "embedding_activation", shape_.embedding_activation,
                     "The activation of the layer that is multiplied by the outcomes' vectors: `relu` in "
                     "POPDx, `identity` in CATI.");
  declare_layers(keys, "branch", shape_.branch,
                 "Layers that each outcome has to itself, beside the hidden ones.");
  declare_layers(keys, "head", shape_.head,
                 "Each outcome's layers on top of the hidden ones and its branch.");
  declare_dropout(keys, "branch_dropout", shape_.branch_dropout,
                  "The share of the branches' units that is dropped in training.");
  declare_dropout(keys, "head_dropout", shape_.head_dropout,
                  "The share of the heads' units that is dropped in training.");
}

ModelTraits NetworkModel::traits() const {
  ModelTraits traits = training_.traits();
  traits.holds_sparse_terms = !training_.hidden.empty() && !shape_.is_branched() && gpu_in_use() == nullptr;
  return traits;
}

std::vector<std::filesystem::path> NetworkModel::input_files() const {
  return embeddings_.empty() ? std::vector<std::filesystem::path>() : std::vector{embeddings_};
}

Architecture NetworkModel::architecture_for(const FitJob& job) const {
  constexpr int usual_factors = 32;
  if (shape_.is_branched() && (hierarchy_ > 0 || !embeddings_.empty())) {
    bad_input(
        "{}: outcomes have either embeddings or layers of their own; remove `embeddings` and `hierarchy`, "
        "or `branch` and `head`",
        job.label);
  }
  Architecture architecture = shape_;
  architecture.features = job.encoder.terms();
  architecture.hidden = training_.hidden;
  architecture.style = training_.style;
  architecture.factors =
      factors_.value_or(training_.hidden.size() == 1 && !shape_.is_branched() ? usual_factors : 0);
  return architecture;
}

Matrix<float> NetworkModel::embeddings_of(const FitJob& job, const std::vector<Outcome>& outcomes) const {
  const Matrix<float> none(outcomes.size(), 0);
  const Matrix<float> of_tree =
      hierarchy_ > 0 ? hierarchy_embeddings(job.comm, outcomes, hierarchy_, job.label + ": hierarchy") : none;
  const Matrix<float> of_file = embeddings_.empty() ? none : read_embeddings(job.comm, embeddings_, outcomes);
  Matrix<float> both(outcomes.size(), of_tree.cols() + of_file.cols());
  both.leftCols(of_tree.cols()) = of_tree;
  both.rightCols(of_file.cols()) = of_file;
  // To a mean square length of 1, so that one learning rate suits vectors in any unit.
  const double length = both.cast<double>().norm() / std::sqrt(both.rows());
  if (both.cols() > 0 && length == 0) bad_input("{}: all embeddings are zero; give other vectors", job.label);
  return both / static_cast<float>(length);
}

std::vector<std::vector<Index>> NetworkModel::share_out(const FitJob& job,
                                                        const std::vector<Outcome>& outcomes) const {
  if (separate_ == Separate::category &&
      std::ranges::count(outcomes, "", &Outcome::category) == std::ssize(outcomes))
    bad_input("{}: separate: no outcome has a category; use `disease`, or phecodes with definitions",
              job.label);
  std::vector<std::vector<Index>> shares;
  std::map<std::string, std::size_t> number_of;
  for (Index k = 0; k < std::ssize(outcomes); ++k) {
    const std::string& key = separate_ == Separate::disease ? outcomes[k].name : outcomes[k].category;
    const auto [entry, is_new] = number_of.try_emplace(separate_ == Separate::no ? "" : key, shares.size());
    if (is_new) shares.emplace_back();
    shares[entry->second].push_back(k);
  }
  return shares;
}

void NetworkModel::check(const FitJob& job) const {
  const TrainingPlan plan = training_.plan_for(job, gpu_in_use());
  std::vector<Outcome> outcomes;
  for (const Index k : job.cohort_outcomes) outcomes.push_back(job.cohort.outcomes()[k]);
  Architecture architecture = architecture_for(job);
  if (hierarchy_ > 0) require_hierarchy_fits(std::ssize(outcomes), job.label + ": hierarchy");
  architecture.embedding = std::min(hierarchy_, static_cast<int>(outcomes.size()));
  if (!embeddings_.empty())
    architecture.embedding += static_cast<int>(read_embeddings(job.comm, embeddings_, outcomes).cols());
  require_networks_fit(job, plan, architectures_of(architecture, share_out(job, outcomes)));
}

Archive NetworkModel::fit(const FitJob& job) const {
  return fit_on_gpus(job, [&](const FitJob& own) { return train(own); });
}

Archive NetworkModel::train(const FitJob& job) const {
  const TrainingPlan plan = training_.plan_for(job, gpu_in_use());
  std::vector<Outcome> outcomes;
  for (const Index k : job.cohort_outcomes) outcomes.push_back(job.cohort.outcomes()[k]);
  const std::vector<OutcomeCounts> counts = count_outcomes(job.comm, job.training.follow_up);
  const auto has_events = [&](Index k) { return counts[k].events > 0; };
  std::vector<std::vector<Index>> shares = share_out(job, outcomes);
  std::erase_if(shares,
                [&](const std::vector<Index>& share) { return std::ranges::none_of(share, has_events); });

  Architecture architecture = architecture_for(job);
  const Matrix<float> embeddings = embeddings_of(job, outcomes);
  architecture.embedding = static_cast<int>(embeddings.cols());
  const std::vector<Architecture> architectures = architectures_of(architecture, shares);
  require_networks_fit(job, plan, architectures);

  Archive fit;
  const TermLayout& layout = job.encoder.layout();
  const bool splits =
      plan.gpu == nullptr && !layout.sparse.empty() && architecture.can_read_sparse_features();
  const auto as_trained = [&](const Architecture& whole) {
    return splits ? split_architecture(whole, layout) : whole;
  };
  const NetworkTerms terms(job, as_trained(architecture), plan.element);
  const LearnerMaker make = [&](Index n, Index rows) {
    Matrix<float> own(shares[n].size(), embeddings.cols());
    for (Index k = 0; k < own.rows(); ++k) own.row(k) = embeddings.row(shares[n][k]);
    auto learner = std::make_unique<OutcomeLearner>(
        as_trained(architectures[n]), std::move(own), terms.training.dense, terms.validation.dense,
        objective(job, part_of(job.training.follow_up, shares[n]),
                  part_of(job.validation.follow_up, shares[n]), fit),
        rows);
    if (splits) learner->set_sparse_features(terms.training.sparse, terms.validation.sparse);
    return learner;
  };
  const std::vector<TrainedNetwork> networks =
      train_networks(job.comm, std::ssize(shares), make, plan, job.checkpoint);

  fit.put_scalar("state/columns", std::ssize(outcomes));
  for (Index n = 0; n < std::ssize(networks); ++n) {
    std::ranges::replace_if(shares[n], std::not_fn(has_events), -1);
    fit.insert(fmt::format("state/networks/{}", n),
               NetworkScorer::archive_of(architectures[n],
                                         splits ? whole_weights(architectures[n], layout, networks[n].weights)
                                                : networks[n].weights,
                                         shares[n]));
  }
  if (embeddings.cols() > 0) fit.put_matrix("embeddings", embeddings);
  fit.insert("history", history_of(networks));
  describe_plan(plan, fit);
  return fit;
}

std::unique_ptr<Scorer> NetworkModel::scorer(const Archive& state) const {
  return std::make_unique<NetworkScorer>(state);
}

}  // namespace pansurv
