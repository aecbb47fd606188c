#pragma once

#include "neural/learner.hpp"
#include "neural/loss_formulas.hpp"
#include "neural/perceptron.hpp"
#include "neural/reconstruction.hpp"

namespace pansurv {

/// The mirror image of an encoder, whose outputs are the latent means and then the log variances.
Architecture decoder_for(const Architecture& encoder, Index outputs);

/// A variational autoencoder. Only a batch of its people is ever unpacked.
class Autoencoder : public Learner {
 public:
  /// The references must outlive it. No batch has more than `rows` people on this rank.
  Autoencoder(Communicator comm, const Architecture& encoder, const Reconstruction& reconstruction,
              DivergenceSchedule divergence, const PackedTerms& training, const PackedTerms& validation,
              Element element, Index rows);

  const WeightLayout& layout() const override { return layout_; }
  WeightValues initial_weights(std::uint64_t seed) const override;
  void differentiate(WorkingWeights& weights, const Batch& batch, double epochs_done,
                     WeightValues& gradient) override;
  /// Per person, from the latent means, with the divergence at its full weight.
  double validation_loss(const WeightValues& values) override;
  std::unique_ptr<GpuLearner> on_gpu(Device& gpu, Index rows) override;

  /// The validation people's sums. Collective.
  Matrix<double> tally(const WeightValues& values);
  /// In training, counts are centred but not scaled, or a rare one would outweigh the other inputs. This
  /// gives the weights that do the same with standardised terms.
  WeightValues for_standardised_terms(WeightValues values) const;

 private:
  class OnGpu;

  /// Returns the latent means and log variances.
  Matrix<float>& encode(WorkingWeights& weights, const PackedTerms& terms, std::span<const int> people,
                        const Batch* batch);

  Communicator comm_;
  const Reconstruction* reconstruction_;
  DivergenceSchedule divergence_;
  const PackedTerms* training_;
  const PackedTerms* validation_;
  Index latent_;
  WeightLayout layout_;
  Perceptron encoder_;
  Perceptron decoder_;
  Eigen::ArrayXf centres_;
  Index dense_terms_;  ///< the rest, which are mostly masks, enter by their cells that are not 0
  std::vector<std::vector<SparseValue>> cells_of_rows_;
  Matrix<float> noise_;  ///< what was added to the latent means
  Matrix<float> latent_gradient_;
};

}  // namespace pansurv
