#include "models/network_model.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "neural/training.hpp"

namespace pansurv {
namespace {

void store_terms(const Matrix<double>& terms, Operand& operand, Index first_row) {
  std::vector<float> row(terms.cols());
  for (Index i = 0; i < terms.rows(); ++i) {
    std::copy_n(terms.row(i).data(), terms.cols(), row.data());
    operand.store(first_row + i, {0, terms.cols()}, row.data());
  }
}

Operand operand_of(const FitJob& job, const Sample& sample, Element element, Index width) {
  Operand features;
  job.comm.agree([&] {
    features = Operand(element, std::ssize(sample.rows), width);
    job.encoder.encode(sample.rows, [&](Range block, const Matrix<double>& terms) {
      store_terms(terms, features, block.begin);
    });
  });
  return features;
}

/// Always in fp32, so that a model scores alike on any CPU.
class NetworkScorer : public Scorer {
 public:
  explicit NetworkScorer(const Archive& state)
      : architecture_(Architecture::from(state.under("architecture"))),
        network_(architecture_, Element::fp32, block_rows),
        weights_(WeightValues(state.under("weights")), Element::fp32),
        unfitted_(state.get<Index>("outcomes_without_events")) {}

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    store_terms(terms, network_.input(), 0);
    const Matrix<float>& found = network_.score(weights_);
    scores.resize(block_rows, architecture_.outcomes);
    for (Index i = 0; i < block_rows; ++i)
      std::copy_n(found.row(i).data(), scores.cols(), scores.row(i).data());
    for (const Index k : unfitted_) scores.col(k).setConstant(not_a_number);
  }

 private:
  Architecture architecture_;
  Perceptron network_;
  WorkingWeights weights_;
  std::vector<Index> unfitted_;
};

}  // namespace

void NetworkModel::declare(Keys& keys) {
  keys.add("hidden", hidden_, "Units in each hidden layer; leave it empty for a linear network.")
      .at_least(1)
      .at_most(16384);
  keys.choice("activation", activation_, {"silu", "relu", "leaky_relu", "elu", "selu", "tanh", "identity"},
              "Of the hidden layers.");
  keys.add(
      "batch_norm", batch_norm_,
      "Normalise each hidden layer over the whole batch. It costs two small all-reduces per layer and step.");
  keys.add("dropout", dropout_, "The share of hidden units dropped in training.").at_least(0).below(1);
  keys.add("batch", batch_,
           "Participants per step, over all ranks; `auto` is 64 to 1024, by the size of the cohort.")
      .at_least(2)
      .unset_as("auto");
  keys.add("epochs", epochs_, "The most passes over the training participants.").at_least(1);
  keys.add("learning_rate", learning_rate_, "Of AdamW.").above(0);
  keys.add(
          "patience", patience_,
          "Stop after this many epochs without a better validation loss, and keep the best weights; 0 trains "
          "every epoch and keeps the last.")
      .at_least(0);
  keys.add("weight_decay", weight_decay_, "Of AdamW.").at_least(0);
  keys.add("shrinkage", shrinkage_,
           "The L2,1 penalty on each feature's input weights, which switches useless features off.")
      .at_least(0);
  keys.add("averaging", averaging_,
           "The weights are averaged over about this many epochs; 0 takes them as they are.")
      .at_least(0);
  keys.choice(
      "precision", precision_, {"auto", "fp32", "bf16"},
      "Of the matrix products in training; `auto` is bf16 where the CPU has it. Sums and weights are fp32.");
}

bool NetworkModel::uses_bf16() const { return precision_ != Precision::fp32 && cpu_has_bf16(); }

ModelTraits NetworkModel::traits() const {
  return {
      .stops_early = true, .random = true, .float_scores = true, .bytes_per_term = uses_bf16() ? 2.0 : 4.0};
}

Archive NetworkModel::fit(const FitJob& job) const {
  const bool bf16 = !job.comm.any(!uses_bf16());
  if (precision_ == Precision::bf16 && !bf16)
    bad_input("{}: precision: this CPU has no bf16; use auto or fp32", job.label);
  const Element element = bf16 ? Element::bf16 : Element::fp32;
  const Architecture architecture{
      job.encoder.terms(), hidden_, job.outcomes.size(), {activation_, batch_norm_, dropout_}};

  Archive fit;
  const std::unique_ptr<Objective> goal = objective(job, fit);
  const Index usual_batch =
      std::clamp<Index>(std::bit_floor<std::size_t>(job.training.people / 64), 64, 1024);
  const TrainingPlan plan{.label = job.label,
                          .seed = job.seed,
                          .batch = batch_.value_or(usual_batch),
                          .epochs = epochs_,
                          .pause_after = static_cast<int>(std::ceil(job.budget * epochs_)),
                          .patience = patience_,
                          .average_epochs = averaging_,
                          .optimiser = {learning_rate_, weight_decay_, shrinkage_}};
  const Operand features = operand_of(job, job.training, element, architecture.input_width());
  const Operand validation = operand_of(job, job.validation, element, architecture.input_width());
  TrainedNetwork trained =
      train_network(job.comm, architecture, features, validation, *goal, plan, job.checkpoint);

  std::vector<Index> unfitted;
  const std::vector<OutcomeCounts> counts = count_outcomes(job.comm, job.training.follow_up);
  for (Index k = 0; k < std::ssize(counts); ++k) {
    if (counts[k].events == 0) unfitted.push_back(k);
  }
  fit.put("state/outcomes_without_events", unfitted);
  fit.insert("state/architecture", architecture.archive());
  fit.insert("state/weights", trained.weights.archive());
  fit.insert("history", std::move(trained.history));
  fit.put_scalar("precision", std::string(bf16 ? "bf16" : "fp32"));
  return fit;
}

std::unique_ptr<Scorer> NetworkModel::scorer(const Archive& state) const {
  return std::make_unique<NetworkScorer>(state);
}

}  // namespace pansurv
