#include "neural/trainer.hpp"

namespace pansurv {
namespace {

class CpuTrainer : public Trainer {
 public:
  CpuTrainer(const Communicator& comm, const Batches& batches, Learner& learner, const WeightValues& start,
             const TrainingPlan& plan)
      : batches_(batches),
        learner_(learner),
        optimiser_(comm, learner.layout(), start, plan.element, plan.optimiser, batches.steps(), plan.batch),
        gradient_(learner.layout()) {}

  void train(int epoch) override {
    for_steps(batches_, epoch, [&](const Batch& batch, double epochs_done) {
      learner_.differentiate(optimiser_.weights(), batch, epochs_done, gradient_);
      optimiser_.step(gradient_);
    });
  }
  WeightValues averaged() const override { return optimiser_.averaged(); }
  double validation_loss(const WeightValues& values) override { return learner_.validation_loss(values); }
  OptimiserState state() const override { return optimiser_.state(); }
  void restore(const OptimiserState& state) override { optimiser_.restore(state); }

 private:
  const Batches& batches_;
  Learner& learner_;
  Optimiser optimiser_;
  WeightValues gradient_;
};

}  // namespace

std::unique_ptr<Trainer> cpu_trainer(const Communicator& comm, const Batches& batches, Learner& learner,
                                     const WeightValues& start, const TrainingPlan& plan) {
  return std::make_unique<CpuTrainer>(comm, batches, learner, start, plan);
}

void for_steps(const Batches& batches, int epoch,
               const std::function<void(const Batch&, double)>& take_step) {
  double clock = epoch;
  for (const Batch& batch : batches.deal(epoch)) {
    clock += 1 / static_cast<double>(batches.steps());
    if (batch.size > 0) take_step(batch, clock);
  }
}

}  // namespace pansurv
