#pragma once

#include <optional>

#include "neural/plain_network.hpp"
#include "neural/sparse_layer.hpp"

namespace pansurv {

/// The three products of a dense layer, for batches of a fixed number of rows. Whoever owns the layer adds
/// the biases to sums() and fills deltas(), in the same pass as its other element-wise work.
class LinearLayer {
 public:
  LinearLayer(WeightLayout& layout, Index inputs, Index outputs, BlockRole role, Element element, Index rows);

  /// Gives it `count` more inputs that are mostly zero, which each pass then finds in `inputs`.
  void add_sparse_inputs(WeightLayout& layout, Index count, const SparseInputs& inputs) {
    sparse_.emplace(layout, count, outputs(), BlockRole::reads_sparse_features);
    sparse_inputs_ = &inputs;
  }
  /// From `first` on, its inputs are sparse ones less their `centres`. Each pass then finds them in `inputs`,
  /// numbered from `first`, and does not read those columns of the dense input. bf16 needs an even `first`.
  void read_last_inputs_sparsely(Index first, std::span<const float> centres, const SparseInputs& inputs);
  /// Normal weights of the given variance times 1 / inputs, for the first `inputs` rows: the rest is padding.
  void initialise(std::uint64_t seed, Index inputs, double variance, WeightValues& values) const;

  const WeightLayout::Block& block() const { return block_; }
  /// The outputs, and the same with padding.
  Index outputs() const { return block_.outputs; }
  Index width() const { return block_.columns; }
  Index first_bias() const { return first_bias_; }
  Matrix<float>& sums() { return sums_; }
  Operand& deltas() { return deltas_; }

  void forward(const WorkingWeights& weights, const Operand& input);
  /// From the first `rows` deltas, writes the matrix's gradient and, unless null, the input's. With sparse
  /// inputs, it overwrites sums().
  void backward(const WorkingWeights& weights, const Operand& input, Index rows, WeightValues& gradient,
                float* input_gradient);
  /// With its biases, for the first `inputs` rows. The weights must be in fp32.
  PlainLayer plain(const WorkingWeights& weights, Index inputs) const;

 private:
  Factor dense_part_of(const Operand& input) const;
  void add_sparse_gradient(Index rows, WeightValues& gradient);

  WeightLayout::Block block_;
  Index first_bias_;
  Matrix<float> sums_;
  Operand deltas_;
  std::optional<SparseLayer> sparse_;
  const SparseInputs* sparse_inputs_ = nullptr;
  /// After read_last_inputs_sparsely(): where they start, and one row that holds minus their centres.
  std::optional<Index> first_sparse_;
  SparseInputs minus_centres_;
};

}  // namespace pansurv
