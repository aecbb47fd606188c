#pragma once

#include "neural/weights.hpp"
#include "parallel/communicator.hpp"

namespace pansurv {

struct OptimiserSettings {
  double learning_rate = 1e-3;
  double weight_decay = 0;
  /// Of each feature's weights as a group. At 1 it just offsets the pull of a feature that is pure noise.
  double shrinkage = 0;
  double average_epochs = 0;  ///< the span of the running average of the weights
  /// One second moment for a row of a matrix. A weight with little evidence, such as a rare disease's, then
  /// moves little, whereas Adam moves all weights equally fast.
  bool steps_by_row = false;
};

/// AdamW, with L2,1 shrinkage of the input layer and a running average of the weights.
///
/// Each rank keeps the fp32 state of one slice of the matrices: it receives everyone's gradients for that
/// slice, updates it, and shares the result in the precision of the products. Every member is collective.
class Optimiser {
 public:
  Optimiser(Communicator comm, const WeightLayout& layout, const WeightValues& start, Element element,
            OptimiserSettings settings, Index steps_per_epoch);

  WorkingWeights& weights() { return weights_; }
  /// `gradient` is this rank's part of the sum.
  void step(WeightValues& gradient);
  WeightValues averaged() const;

  Archive state() const;
  void restore(const Archive& state);

 private:
  /// The rows of the state.
  enum Part : Index { value, momentum, second_moment, average, parts };
  /// Consecutive values of this rank's slice.
  struct Stretch {
    Range values;
    float shrinkage;  ///< per unit of learning rate
  };
  struct StepSizes {
    float rate, correction, decay, averaging;
    bool by_row;
  };

  void share_out(const WeightLayout& layout);
  static void update(Matrix<float>& state, Range range, const float* gradient, StepSizes sizes,
                     float shrinkage);
  bool averages() const { return settings_.average_epochs > 0; }
  Vector<float> whole(Part part) const;

  Communicator comm_;
  OptimiserSettings settings_;
  double steps_per_epoch_;
  WorkingWeights weights_;
  std::vector<Index> slices_;  ///< [rank + 1]
  Range mine_;
  std::vector<Stretch> stretches_;
  Matrix<float> matrix_state_;  ///< [part, slice]
  Matrix<float> bias_state_;    ///< [part, biases], the same on every rank
  Matrix<float> arrived_;       ///< [rank, slice]
  Index steps_ = 0;
};

}  // namespace pansurv
