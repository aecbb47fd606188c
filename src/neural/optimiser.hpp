#pragma once

#include "neural/optimiser_formulas.hpp"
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

  /// The part of the state that is validated and stored.
  int result_part() const { return average_epochs > 0 ? AdamPart::average : AdamPart::value; }
  /// Steps count from 1.
  StepSizes sizes_of(Index step, Index steps_per_epoch) const;
  /// What each step takes from the norm of a row of this block, while that norm is small.
  float shrinkage_of(const WeightLayout::Block& block, Index steps_per_epoch) const;
};

/// An optimiser's whole state, in the one form that checkpoints have on either processor.
struct OptimiserState {
  Matrix<float> matrices;  ///< [AdamPart, weights]
  Matrix<float> biases;    ///< [AdamPart, biases]
  std::vector<float> statistics;
  Index steps = 0;

  static OptimiserState at_start(const WeightValues& start);
  static OptimiserState from(const Archive& stored);
  Archive archive() const;
};

/// AdamW, with L2,1 shrinkage of the input layer and a running average of the weights.
///
/// Each rank keeps the fp32 state of one slice of the matrices: it receives everyone's gradients for that
/// slice, updates it, and shares the result in the precision of the products. Every member is collective.
///
/// A step costs the same for every row of weights, however few people have its feature. The rows of sparse
/// features therefore take fewer and longer steps, each from the gradients of several batches.
class Optimiser {
 public:
  Optimiser(Communicator comm, const WeightLayout& layout, const WeightValues& start, Element element,
            OptimiserSettings settings, Index steps_per_epoch, Index batch_size = 0);

  WorkingWeights& weights() { return weights_; }
  /// `gradient` is this rank's part of the sum.
  void step(WeightValues& gradient);
  WeightValues averaged() const;

  OptimiserState state() const;
  void restore(const OptimiserState& state);

 private:
  /// Consecutive values of this rank's slice.
  struct Stretch {
    Range values;
    float shrinkage;
  };

  /// Consecutive blocks that take their steps together. Places count from the part's start.
  struct Part {
    Range values;  ///< in the layout
    bool is_sparse;
    OptimiserSettings settings;
    Index steps_per_epoch;
    std::vector<Index> slices{};  ///< [rank + 1]
    Range mine{};
    std::vector<Stretch> stretches{};
    Matrix<float> state{};    ///< [AdamPart, slice]
    Matrix<float> arrived{};  ///< [rank, slice]
  };

  void share_out(const WeightLayout& layout, Part& part) const;
  void take_step(Part& part, const StepSizes& sizes, float* gradient);
  Vector<float> whole(int adam_part) const;

  Communicator comm_;
  OptimiserSettings settings_;
  Index steps_per_epoch_;
  WorkingWeights weights_;
  std::vector<Part> parts_;
  Matrix<float> bias_state_;  ///< [AdamPart, biases], the same on every rank
  Index steps_ = 0;
};

}  // namespace pansurv
