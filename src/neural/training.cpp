#include "neural/training.hpp"

#include <cmath>

#include "core/timing.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

Batches batches_for(const Communicator& comm, Index my_people, const TrainingPlan& plan) {
  const Index first = comm.sum_before(my_people);
  return {comm, comm.sum_of(my_people), {first, first + my_people}, plan.batch, plan.seed};
}

OptimiserSettings with_averaging(const TrainingPlan& plan, Index steps) {
  OptimiserSettings settings = plan.optimiser;
  settings.average_steps = plan.average_epochs * static_cast<double>(steps);
  return settings;
}

class Training {
 public:
  Training(const Communicator& comm, const Architecture& architecture, const Operand& features,
           const Operand& validation_features, Objective& objective, TrainingPlan plan)
      : comm_(comm),
        features_(features),
        validation_features_(validation_features),
        objective_(objective),
        plan_(std::move(plan)),
        batches_(batches_for(comm, features.rows(), plan_)),
        network_(architecture, features.element(), batches_.capacity()),
        best_(network_.initial_weights(plan_.seed, objective.initial_scores())),
        optimiser_(comm, network_.layout(), best_, features.element(),
                   with_averaging(plan_, batches_.steps())),
        gradient_(network_.layout()),
        representations_(features.element(), validation_features.rows(), network_.representation_width()) {}

  TrainedNetwork run(Checkpoint& checkpoint) {
    // An interrupted search can have left the state of a later round than this one.
    if (const std::optional<Archive> saved = checkpoint.load();
        saved && std::ssize(saved->get<double>("seconds")) <= plan_.pause_after) {
      restore(*saved);
    }
    Progress progress(comm_, plan_.label, plan_.pause_after, epochs_done());
    while (!finished()) {
      train_epoch();
      validate();
      progress.update(epochs_done(), fmt::format("epoch {} of at most {}, validation loss {:.5g}",
                                                 epochs_done(), plan_.pause_after, losses_.back()));
      if (!finished()) checkpoint.offer([&] { return state(); });
    }
    if (plan_.pause_after < plan_.epochs) checkpoint.save(state());
    return {best_, history()};
  }

 private:
  int epochs_done() const { return static_cast<int>(losses_.size()); }
  bool finished() const {
    return epochs_done() >= plan_.pause_after ||
           (plan_.patience > 0 && epochs_done() - best_epoch_ >= plan_.patience);
  }

  void train_epoch() {
    const double start = seconds_elapsed();
    for (const Batch& batch : batches_.deal(epochs_done())) {
      if (batch.size == 0) continue;
      gather(batch);
      network_.differentiate(optimiser_.weights(), batch, objective_, gradient_);
      optimiser_.step(gradient_);
    }
    objective_.end_epoch();
    seconds_.push_back(comm_.max_of(seconds_elapsed() - start));
  }

  void gather(const Batch& batch) {
    const Timed timed(Activity::layers);
#pragma omp parallel for schedule(static)
    for (Index i = 0; i < batch.rows(); ++i) network_.input().copy_row(i, features_, batch.people[i]);
  }

  void validate() {
    WeightValues values = optimiser_.averaged();
    WorkingWeights weights(values, features_.element());
    for_blocks(representations_.rows(), batches_.capacity(), [&](Range rows) {
      for (Index i = 0; i < rows.size(); ++i)
        network_.input().copy_row(i, validation_features_, rows.begin + i);
      const Operand& represented = network_.represent(weights);
      for (Index i = 0; i < rows.size(); ++i) representations_.copy_row(rows.begin + i, represented, i);
    });
    const double loss =
        objective_.validation_loss([&](std::span<const Index> outcomes, float* scores, Index width) {
          network_.score(values, representations_, outcomes, scores, width);
        });
    losses_.push_back(loss);
    if (!std::isfinite(loss) || !values.matrices.allFinite()) {
      throw Diverged(
          fmt::format("{}: training diverged in epoch {}; lower learning_rate", plan_.label, epochs_done()));
    }
    // On a tie the later epoch wins, so that without validation events training runs to the end.
    if (plan_.patience == 0 || best_epoch_ == 0 || loss <= losses_[best_epoch_ - 1]) {
      best_ = std::move(values);
      best_epoch_ = epochs_done();
    }
  }

  Archive history() const {
    Archive history;
    history.put("seconds", seconds_);
    history.put("validation_loss", losses_);
    history.put_scalar("best_epoch", best_epoch_);
    return history;
  }

  Archive state() const {
    Archive state = history();
    state.insert("optimiser", optimiser_.state());
    state.insert("objective", objective_.state());
    state.insert("best", best_.archive());
    return state;
  }

  void restore(const Archive& state) {
    seconds_ = state.get<double>("seconds");
    losses_ = state.get<double>("validation_loss");
    best_epoch_ = state.scalar<int>("best_epoch");
    optimiser_.restore(state.under("optimiser"));
    objective_.restore(state.under("objective"));
    best_ = WeightValues(state.under("best"));
  }

  const Communicator& comm_;
  const Operand& features_;
  const Operand& validation_features_;
  Objective& objective_;
  TrainingPlan plan_;
  Batches batches_;
  Perceptron network_;
  WeightValues best_;
  Optimiser optimiser_;
  WeightValues gradient_;
  Operand representations_;
  std::vector<double> seconds_;
  std::vector<double> losses_;
  int best_epoch_ = 0;
};

}  // namespace

TrainedNetwork train_network(const Communicator& comm, const Architecture& architecture,
                             const Operand& features, const Operand& validation_features,
                             Objective& objective, TrainingPlan plan, Checkpoint& checkpoint) {
  return Training(comm, architecture, features, validation_features, objective, std::move(plan))
      .run(checkpoint);
}

}  // namespace pansurv
