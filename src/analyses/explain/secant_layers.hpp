#pragma once

#include "analyses/explain/attributor.hpp"

namespace pansurv {

/// Layers made linear along lines of evenly spaced points. Between two points, each unit's slope is its
/// change in output over its change in input. So the changes that these slopes predict are exact, and with
/// more points they tend to the gradient.
class SecantLayers {
 public:
  /// There must be a layer. A line has `steps` + 1 points.
  SecantLayers(PlainLayers layers, Index steps);

  const PlainLayers& layers() const { return layers_; }
  const PlainLayer& first() const { return layers_.front(); }
  Index units() const { return layers_.back().weights.cols(); }
  Index steps() const { return steps_; }
  bool is_single() const { return layers_.size() == 1; }

  /// Runs from the first layer's sums, [lines * points, its units], to the last one's outputs, in place.
  void trace(Matrix<float>& values);
  /// Of the first layer, [lines * steps, its units].
  const Matrix<float>& first_slopes() const { return slopes_.front(); }

  /// Takes the derivatives of some columns by the outputs, [lines * steps * columns, units()], to those by
  /// the first layer's sums, in place.
  void pull(Matrix<float>& derivatives, Index columns);
  /// The same where the columns are the outputs themselves, which spares a product. Not for a single layer.
  void pull_outputs(Matrix<float>& derivatives);

 private:
  void pull_from(std::size_t layer, Matrix<float>& derivatives, Index columns);

  PlainLayers layers_;
  Index steps_;
  std::vector<Matrix<float>> slopes_;
  Matrix<float> last_transposed_;
};

/// A layer's sums for rows of inputs.
void sum_layer(const PlainLayer& layer, const Matrix<float>& inputs, Matrix<float>& sums);
/// The last layer's outputs.
Matrix<float> run_layers(const PlainLayers& layers, Matrix<float> inputs);

}  // namespace pansurv
