#pragma once

#include "neural/hidden_layer.hpp"

namespace pansurv {

struct LayerShape {
  int units = 0;
  LayerStyle style;
  double variance = 1;  ///< of the first weights, times the number of inputs
  float bias = 0;       ///< that the units start from
};

std::vector<LayerShape> layer_shapes(const std::vector<int>& units, LayerStyle style);

/// Hidden layers, one after another. With none, the output is the input.
class LayerStack {
 public:
  /// `input` has `inputs` columns and then padding, and must outlive the stack.
  LayerStack(WeightLayout& layout, const Operand& input, Index inputs, BlockRole first_role,
             std::vector<LayerShape> shapes);

  void initialise(std::uint64_t seed, WeightValues& values) const;
  HiddenLayer& first() { return layers_.front(); }
  bool empty() const { return layers_.empty(); }
  /// Of the output, without padding.
  Index units() const { return units_before(layers_.size()); }
  const Operand& output() const { return input_of(layers_.size()); }

  /// A training pass if there is a batch.
  const Operand& forward(WorkingWeights& weights, const Batch* batch);
  /// Where the layer above writes the gradient by output(), so that it ends up in `input_gradient`.
  float* output_gradient(float* input_gradient) { return gradient_before(layers_.size(), input_gradient); }
  /// `input_gradient` is shaped like the input, or null.
  void backward(const WorkingWeights& weights, const Batch& batch, WeightValues& gradient,
                float* input_gradient);
  PlainLayers plain(const WorkingWeights& weights) const;
  LayerPlaces places() const;

 private:
  Index units_before(std::size_t layer) const { return layer == 0 ? inputs_ : layers_[layer - 1].units(); }
  const Operand& input_of(std::size_t layer) const {
    return layer == 0 ? *input_ : layers_[layer - 1].output();
  }
  float* gradient_before(std::size_t layer, float* input_gradient) {
    return layer == 0 ? input_gradient : layers_[layer - 1].output_gradient();
  }

  const Operand* input_;
  Index inputs_;
  std::vector<LayerShape> shapes_;
  std::vector<HiddenLayer> layers_;
};

}  // namespace pansurv
