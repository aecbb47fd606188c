#pragma once

#include "core/timing.hpp"
#include "neural/learner.hpp"
#include "neural/network.hpp"

namespace pansurv {

/// A network that learns to predict outcomes.
class OutcomeLearner : public Learner {
 public:
  /// The features are this rank's, and must outlive the learner. No batch has more than `rows` of them.
  OutcomeLearner(const Architecture& architecture, Matrix<float> embeddings, const Operand& training,
                 const Operand& validation, std::unique_ptr<Objective> objective, Index rows)
      : architecture_(architecture),
        embeddings_(std::move(embeddings)),
        training_(&training),
        validation_(&validation),
        objective_(std::move(objective)),
        network_(Network::make(layout_, architecture, training.element(), rows)) {}

  /// For an architecture with sparse features. They must outlive the learner too.
  void set_sparse_features(const SparseInputs& training, const SparseInputs& validation) {
    sparse_training_ = &training;
    sparse_validation_ = &validation;
  }

  const WeightLayout& layout() const override { return layout_; }
  WeightValues initial_weights(std::uint64_t seed) const override {
    WeightValues values(layout_);
    network_->initialise(seed, {objective_->initial_scores(), embeddings_}, values);
    return values;
  }
  void differentiate(WorkingWeights& weights, const Batch& batch, double /*epochs_done*/,
                     WeightValues& gradient) override {
    const Timed timed(Activity::layers);
#pragma omp parallel for schedule(static)
    for (Index i = 0; i < batch.rows(); ++i) {
      training_->prefetch_row(batch.people[std::min(i + 2, batch.rows() - 1)]);
      network_->input().copy_row(i, *training_, batch.people[i]);
    }
    if (sparse_training_ != nullptr) {
      network_->sparse_input().clear();
      for (const int person : batch.people) network_->sparse_input().append_row(sparse_training_->of(person));
    }
    network_->differentiate(weights, batch, *objective_, gradient);
  }
  void end_epoch() override { objective_->end_epoch(); }
  double validation_loss(const WeightValues& values) override {
    return objective_->validation_loss(
        sparse_validation_ != nullptr
            ? network_->split_panel_scorer(values, *validation_, *sparse_validation_)
            : network_->panel_scorer(values, *validation_));
  }
  std::unique_ptr<GpuLearner> on_gpu(Device& gpu, Index rows) override;
  Archive state() const override { return objective_->state(); }
  void restore(const Archive& state) override { objective_->restore(state); }

 private:
  class OnGpu;

  Architecture architecture_;
  Matrix<float> embeddings_;
  const Operand* training_;
  const Operand* validation_;
  const SparseInputs* sparse_training_ = nullptr;
  const SparseInputs* sparse_validation_ = nullptr;
  std::unique_ptr<Objective> objective_;
  WeightLayout layout_;
  std::unique_ptr<Network> network_;
};

}  // namespace pansurv
