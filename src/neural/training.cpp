#include "neural/training.hpp"

#include <cmath>

#include "core/timing.hpp"
#include "neural/gpu/gpu_trainer.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

class Training {
 public:
  Training(const Communicator& comm, const Batches& batches, std::unique_ptr<Learner> learner,
           const TrainingPlan& plan)
      : comm_(comm),
        learner_(std::move(learner)),
        plan_(plan),
        best_(learner_->initial_weights(plan.seed)),
        trainer_(plan.gpu != nullptr ? gpu_trainer(comm, batches, *learner_, best_, plan)
                                     : cpu_trainer(comm, batches, *learner_, best_, plan)) {}

  int epochs_done() const { return static_cast<int>(losses_.size()); }
  double last_loss() const { return losses_.back(); }
  bool finished() const {
    return epochs_done() >= plan_.pause_after ||
           (plan_.patience > 0 && epochs_done() - best_epoch_ >= plan_.patience);
  }

  void advance() {
    const double start = seconds_elapsed();
    trainer_->train(epochs_done());
    learner_->end_epoch();
    seconds_.push_back(comm_.max_of(seconds_elapsed() - start));
    validate();
  }

  /// The result so far and, if it `may_go_on`, what that takes.
  Archive state(bool may_go_on) const {
    Archive state;
    state.put("history/seconds", seconds_);
    state.put("history/validation_loss", losses_);
    state.put_scalar("history/best_epoch", best_epoch_);
    state.insert("best", best_.archive());
    state.put_scalar("blocks", std::ssize(learner_->layout().blocks));
    if (may_go_on) {
      state.insert("optimiser", trainer_->state().archive());
      state.insert("learner", learner_->state());
    }
    return state;
  }

  void restore(const Archive& state) {
    // An interrupted search can have left the state of a later round than this one.
    if (!state.has("history/seconds") || std::ssize(state.get<double>("history/seconds")) > plan_.pause_after)
      return;
    // Only the CPU gives sparse terms a block of their own, whose steps a GPU cannot continue.
    if (state.scalar<Index>("blocks") != std::ssize(learner_->layout().blocks)) return;
    seconds_ = state.get<double>("history/seconds");
    losses_ = state.get<double>("history/validation_loss");
    best_epoch_ = state.scalar<int>("history/best_epoch");
    best_ = WeightValues(state.under("best"));
    if (!state.has("optimiser/steps")) return;
    trainer_->restore(OptimiserState::from(state.under("optimiser")));
    learner_->restore(state.under("learner"));
  }

 private:
  void validate() {
    WeightValues values = trainer_->averaged();
    const double loss = losses_.emplace_back(trainer_->validation_loss(values));
    if (!std::isfinite(loss) || !values.matrices.allFinite()) {
      throw Diverged(
          fmt::format("{}: training diverged in epoch {}; lower learning_rate", plan_.label, epochs_done()));
    }
    // On a tie the later epoch wins, so that without validation events training runs to the end.
    if (plan_.patience == 0 || epochs_done() <= std::max(1, plan_.warm_up) ||
        loss <= losses_[best_epoch_ - 1]) {
      best_ = std::move(values);
      best_epoch_ = epochs_done();
    }
  }

  const Communicator& comm_;
  std::unique_ptr<Learner> learner_;
  const TrainingPlan& plan_;
  WeightValues best_;
  std::unique_ptr<Trainer> trainer_;
  std::vector<double> seconds_;
  std::vector<double> losses_;
  int best_epoch_ = 0;
};

}  // namespace

std::vector<TrainedNetwork> train_networks(const Communicator& comm, Index count, const LearnerMaker& make,
                                           const TrainingPlan& plan, Checkpoint& checkpoint) {
  const Index first = comm.sum_before(plan.people);
  const Batches batches(comm, comm.sum_of(plan.people), {first, first + plan.people}, plan.batch, plan.seed);
  const bool pauses = plan.pause_after < plan.epochs;
  Archive states = checkpoint.load().value_or(Archive());
  std::optional<Progress> progress;
  for (Index number = 0; number < count; ++number) {
    const std::string name = std::to_string(number);
    // Beside its twin on a GPU, a learner needs no working space of its own.
    Training training(comm, batches, make(number, plan.gpu != nullptr ? 2 : batches.capacity()), plan);
    training.restore(states.take(name));
    const auto done = [&] { return static_cast<double>(number * plan.pause_after + training.epochs_done()); };
    while (!training.finished()) {
      if (!progress)
        progress.emplace(comm, plan.label, static_cast<double>(count * plan.pause_after), done());
      training.advance();
      progress->update(done(),
                       fmt::format("{}epoch {} of at most {}, validation loss {:.5g}",
                                   count > 1 ? fmt::format("network {} of {}, ", number + 1, count) : "",
                                   training.epochs_done(), plan.pause_after, training.last_loss()));
      if (training.finished() && number + 1 == count) break;
      checkpoint.offer([&] {
        Archive all = states;
        all.insert(name, training.state(true));
        return all;
      });
    }
    states.insert(name, training.state(pauses));
  }
  if (pauses) checkpoint.save(states);

  std::vector<TrainedNetwork> trained;
  for (Index number = 0; number < count; ++number) {
    Archive state = states.take(std::to_string(number));
    trained.push_back({WeightValues(state.take("best")), state.take("history")});
  }
  return trained;
}

}  // namespace pansurv
