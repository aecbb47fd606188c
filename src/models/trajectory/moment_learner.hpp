#pragma once

#include "models/trajectory/lives.hpp"
#include "models/trajectory/piece_network.hpp"
#include "neural/learner.hpp"

namespace pansurv {

struct MomentData {
  const Communicator& comm;
  const Lives& training;
  const Lives& validation;
  const Pieces& pieces;
  double hidden_share;  ///< of the diagnoses, in training
};

/// Trains a PieceNetwork on moments of follow-up. To the training loop, each of the Lives' slots is a person.
class MomentLearner : public Learner {
 public:
  /// No batch has more than `moments` on this rank.
  MomentLearner(MomentData data, const PieceArchitecture& architecture, Element element, Index moments);

  const WeightLayout& layout() const override { return layout_; }
  WeightValues initial_weights(std::uint64_t seed) const override;
  void differentiate(WorkingWeights& weights, const Batch& batch, double epochs_done,
                     WeightValues& gradient) override;
  double validation_loss(const WeightValues& values) override;

  const PieceNetwork& network() const { return network_; }
  /// One moment and piece: every outcome's log hazard less its bias, its exposure, and the events.
  struct Seen {
    int piece;
    const float *sums, *exposures;
    std::span<const OwnExposure> exceptions;
  };
  /// Goes through a moment of each of this rank's slots, the same in every call.
  void for_fixed_moments(const Lives& lives, const WeightValues& values,
                         const std::function<void(const Seen&)>& visit);

 private:
  /// From the sum over this rank's moments. Collective.
  double mean_validation_loss(double loss) const;

  MomentData data_;
  WeightLayout layout_;
  PieceNetwork network_;
  MomentBatch moments_;
};

}  // namespace pansurv
