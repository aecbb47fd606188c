#include "models/networks/training_options.hpp"

#include <bit>
#include <cmath>

#include "gpu/device.hpp"

namespace pansurv {

void declare_layers(Keys& keys, const std::string& name, std::vector<int>& units, const std::string& help) {
  keys.add(name, units, help).at_least(1).at_most(16384);
}

void declare_activation(Keys& keys, const std::string& name, Activation& activation,
                        const std::string& help) {
  keys.choice(name, activation, {"silu", "relu", "leaky_relu", "elu", "selu", "tanh", "identity"}, help);
}

void declare_dropout(Keys& keys, const std::string& name, double& share, const std::string& help) {
  keys.add(name, share, help).at_least(0).below(1);
}

void TrainingOptions::declare(Keys& keys) {
  declare_layers(keys, "hidden", hidden,
                 "The number of units in each hidden layer; leave it empty for a linear network.");
  declare_activation(keys, "activation", style.activation, "The activation function of the hidden layers.");
  keys.add("batch_norm", style.batch_norm,
           "Normalises each hidden layer over the whole batch, which slows training on many ranks.");
  declare_dropout(keys, "dropout", style.dropout, "The share of hidden units dropped in training.");
  keys.add("batch", batch,
           "The number of people in each step of training; `auto` is 64 to 1024, by the size of the cohort.")
      .at_least(2)
      .unset_as("auto");
  keys.add("epochs", epochs, "The most passes over the training participants.").at_least(1);
  keys.add("learning_rate", learning_rate, "The learning rate of AdamW.").above(0);
  keys.choice("step_sizes", step_sizes, {"row", "weight"},
              "`weight` is the usual Adam. `row` scales the steps of each unit's weights together, which "
              "steadies rare outcomes.");
  keys.add("patience", patience,
           "Stops after this many epochs without a better validation loss, and keeps the best weights; 0 "
           "trains "
           "every epoch and keeps the last.")
      .at_least(0);
  keys.add("weight_decay", weight_decay, "The weight decay of AdamW.").at_least(0);
  keys.add(
          "shrinkage", shrinkage,
          "A penalty that switches useless features off. At 1 it is just enough for a feature of pure noise.")
      .at_least(0);
  keys.add("averaging", averaging,
           "The weights are averaged over about this many epochs; 0 takes them as they are.")
      .at_least(0);
  keys.choice("precision", precision, {"auto", "fp32", "bf16"},
              "The precision of the matrix products in training. `auto` is the faster bf16 where the "
              "processor has it.");
}

ModelTraits TrainingOptions::traits() const {
  return {
      .stops_early = true, .random = true, .float_scores = true, .bytes_per_term = uses_bf16() ? 2.0 : 4.0};
}

TrainingPlan TrainingOptions::plan_for(const FitJob& job, Device* gpu) const {
  const bool bf16 = !job.comm.any(!uses_bf16(gpu));
  if (precision == Precision::bf16 && !bf16)
    bad_input("{}: precision: this CPU has no bf16; use auto or fp32", job.label);
  const Index usual_batch =
      std::clamp<Index>(std::bit_floor<std::size_t>(job.training.people / 64), 64, 1024);
  return {.label = job.label,
          .seed = job.seed,
          .element = bf16 ? Element::bf16 : Element::fp32,
          .people = std::ssize(job.training.rows),
          .batch = batch.value_or(usual_batch),
          .epochs = epochs,
          .pause_after = static_cast<int>(std::ceil(job.budget * epochs)),
          .patience = patience,
          .optimiser = {learning_rate, weight_decay, shrinkage, averaging, step_sizes == StepSizes::row},
          .gpu = gpu};
}

void require_weights_fit(const FitJob& job, double weights) {
  // A checkpoint holds five floats for each, on every rank.
  constexpr double most = 5e8;
  if (weights > most) {
    bad_input(
        "{}: {:.0f} million weights are more than the {:.0f} million that a model may have; use smaller "
        "layers, "
        "or fewer features or outcomes",
        job.label, weights / 1e6, most / 1e6);
  }
}

void describe_plan(const TrainingPlan& plan, Archive& fit) {
  fit.put_scalar("precision", std::string(plan.element == Element::bf16 ? "bf16" : "fp32"));
  fit.put_scalar("processor", plan.gpu != nullptr ? plan.gpu->name() : "CPU");
  fit.put_scalar("batch", plan.batch);
}

}  // namespace pansurv
