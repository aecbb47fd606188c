#pragma once

#include "neural/hidden_layer.hpp"
#include "neural/objective.hpp"

namespace pansurv {

struct Architecture {
  Index features = 0;
  std::vector<int> hidden;
  Index outcomes = 0;
  LayerStyle style;

  /// bf16 products take their inputs in pairs.
  Index input_width() const { return round_up(std::max<Index>(1, features), 2); }
  Archive archive() const;
  static Architecture from(const Archive& stored);
};

/// Hidden layers shared by all outcomes, then one linear score for each. It holds the working space for
/// batches of a fixed number of rows; the weights are the caller's.
class Perceptron {
 public:
  Perceptron(const Architecture& architecture, Element element, Index rows);

  const WeightLayout& layout() const { return layout_; }
  /// The output layer starts at zero, so the first scores are `initial_scores` for everyone.
  WeightValues initial_weights(std::uint64_t seed, const std::vector<float>& initial_scores) const;
  /// Where the caller puts a batch's features.
  Operand& input() { return input_; }

  /// Writes this rank's part of the gradient of the batch's mean loss.
  void differentiate(WorkingWeights& weights, const Batch& batch, Objective& objective,
                     WeightValues& gradient);

  /// Every outcome's score for the rows of input(), with padding after them.
  const Matrix<float>& score(WorkingWeights& weights);
  /// The last hidden layer for the rows of input(), without dropout and with the running statistics.
  const Operand& represent(WorkingWeights& weights) { return forward(weights, nullptr); }
  Index representation_width() const { return head_.block().rows; }
  /// From representations to the scores of some outcomes, row-major [rows, width].
  void score(const WeightValues& weights, const Operand& representations, std::span<const Index> outcomes,
             float* scores, Index width) const;

 private:
  static std::vector<HiddenLayer> hidden_layers(const Architecture& architecture, Element element, Index rows,
                                                WeightLayout& layout);
  const Operand& forward(WorkingWeights& weights, const Batch* batch);
  const Operand& input_of(std::size_t layer) const {
    return layer == 0 ? input_ : hidden_[layer - 1].output();
  }
  float* input_gradient_of(std::size_t layer) {
    return layer == 0 ? nullptr : hidden_[layer - 1].output_gradient();
  }

  Index features_;
  WeightLayout layout_;
  Operand input_;
  std::vector<HiddenLayer> hidden_;
  LinearLayer head_;
};

}  // namespace pansurv
