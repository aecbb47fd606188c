#include "models/trajectory/moment_learner.hpp"

#include <cmath>
#include <numeric>

#include "core/timing.hpp"

namespace pansurv {

MomentLearner::MomentLearner(MomentData data, const PieceArchitecture& architecture, Element element,
                             Index moments)
    : data_(data), network_(layout_, architecture, element, moments) {}

WeightValues MomentLearner::initial_weights(std::uint64_t seed) const {
  const Lives::Events events = data_.training.events(data_.pieces);
  const Eigen::ArrayXf log_rates = ((events.count + 0.5) / (events.years + 1e-3)).log().cast<float>();
  WeightValues values(layout_);
  network_.initialise(seed, std::span(log_rates.data(), log_rates.size()), values);
  return values;
}

void MomentLearner::differentiate(WorkingWeights& weights, const Batch& batch, double /*epochs_done*/,
                                  WeightValues& gradient) {
  data_.training.draw({batch.people, batch.keys, 1 / static_cast<double>(batch.size), data_.hidden_share},
                      data_.pieces, moments_);
  network_.differentiate(weights, batch, moments_, gradient);
}

void MomentLearner::for_fixed_moments(const Lives& lives, const WeightValues& values,
                                      const std::function<void(const Seen&)>& visit) {
  const Timed timed(Activity::loss);
  WorkingWeights weights(values, network_.element());
  std::vector<float> exposures(lives.outcomes());
  for_blocks(lives.slots(), network_.capacity(), [&](Range block) {
    std::vector<int> slots(block.size());
    std::iota(slots.begin(), slots.end(), static_cast<int>(block.begin));
    lives.draw({slots, lives.fixed_keys(block)}, data_.pieces, moments_);
    const PieceRows& rows = moments_.followed;
    network_.predict(weights, moments_, [&](Index row, const float* sums) {
      rows.spread(row, {0, lives.outcomes()}, exposures.data());
      visit({rows.rows[row].piece, sums, exposures.data(), rows.exceptions_of(row)});
    });
  });
}

double MomentLearner::validation_loss(const WeightValues& values) {
  const float* const biases = network_.output_biases(values).data();
  const Index outcomes = data_.validation.outcomes();
  double loss = 0;
  for_fixed_moments(data_.validation, values, [&](const Seen& seen) {
    float expected = 0;
#pragma omp simd reduction(+ : expected)
    for (Index k = 0; k < outcomes; ++k)
      expected += expected_events(seen.sums[k] + biases[k], seen.exposures[k]);
    loss += expected;
    for (const OwnExposure& exception : seen.exceptions)
      loss -= exception.events * (seen.sums[exception.outcome] + biases[exception.outcome]);
  });
  return mean_validation_loss(loss);
}

double MomentLearner::mean_validation_loss(double loss) const {
  const Index moments = data_.comm.sum_of(data_.validation.slots());
  return data_.comm.sum_of(loss) / static_cast<double>(std::max<Index>(1, moments));
}

}  // namespace pansurv
