#pragma once

#include "neural/activation.hpp"
#include "neural/batches.hpp"
#include "neural/linear_layer.hpp"

namespace pansurv {

struct LayerStyle {
  Activation activation = Activation::silu;
  bool batch_norm = false;
  double dropout = 0;
};

/// What a layer does, and where its numbers lie in the layout: all that its twin on a GPU is made from.
struct LayerPlace {
  WeightLayout::Block block;
  Index first_bias;
  Index first_statistic = 0;
  LayerStyle style{Activation::identity};
};

using LayerPlaces = std::vector<LayerPlace>;

/// Linear, batch norm, bias, activation and dropout, with the element-wise steps fused row by row.
/// Batch norm has no scale of its own, and sees the whole batch over all ranks.
class HiddenLayer {
 public:
  HiddenLayer(WeightLayout& layout, Index inputs, Index units, BlockRole role, LayerStyle style,
              Element element, Index rows);

  void initialise(std::uint64_t seed, Index inputs, double variance, float bias, WeightValues& values) const;
  LinearLayer& linear() { return linear_; }
  Index units() const { return linear_.outputs(); }
  const Operand& output() const { return output_; }
  LayerPlace place() const { return {linear_.block(), linear_.first_bias(), first_statistic_, style_}; }

  /// A training pass if there is a batch, which also updates batch norm's running statistics.
  const Operand& forward(WorkingWeights& weights, const Operand& input, const Batch* batch);
  /// Where the layer above writes the gradient by output().
  float* output_gradient() { return output_gradient_.data(); }
  void backward(const WorkingWeights& weights, const Operand& input, const Batch& batch,
                WeightValues& gradient, float* input_gradient);
  PlainLayer plain(const WorkingWeights& weights, Index inputs) const;

 private:
  void measure_batch(const Batch& batch, float* running);
  void drop_out(std::uint32_t key, Range units, float* values, float* slopes) const;

  LinearLayer linear_;
  LayerStyle style_;
  Index first_statistic_;
  Operand output_;
  Matrix<float> slopes_;
  Matrix<float> output_gradient_;
  Matrix<float> moments_;        ///< two sums over the batch for each unit
  Matrix<float> normalisation_;  ///< each unit's mean, and 1 over its standard deviation
  Vector<float> row_;
};

}  // namespace pansurv
