#pragma once

#include "neural/optimiser.hpp"
#include "neural/perceptron.hpp"
#include "storage/checkpoint.hpp"

namespace pansurv {

struct TrainingPlan {
  std::string label;
  std::uint64_t seed = 0;
  Index batch = 1024;
  int epochs = 100;
  /// Fewer than `epochs` when a search wants a first look. The checkpoint then stays, to go on from.
  int pause_after = 100;
  /// Stop after this many epochs without a better validation loss; 0 trains on, and keeps the last weights.
  int patience = 5;
  double average_epochs = 1;
  OptimiserSettings optimiser;
};

struct TrainedNetwork {
  WeightValues weights;
  Archive history;  ///< seconds and validation_loss by epoch, and best_epoch, counted from 1
};

/// Trains on this rank's `features`, which are consecutive people in rank order, and returns the weights that
/// did best on the validation people. Throws Diverged if they stop being finite. Collective.
TrainedNetwork train_network(const Communicator& comm, const Architecture& architecture,
                             const Operand& features, const Operand& validation_features,
                             Objective& objective, TrainingPlan plan, Checkpoint& checkpoint);

}  // namespace pansurv
