#include "neural/linear_layer.hpp"

#include <cmath>

#include "core/random.hpp"

namespace pansurv {

LinearLayer::LinearLayer(WeightLayout& layout, Index inputs, Index outputs, BlockRole role, Element element,
                         Index rows)
    : block_(layout.add_matrix(inputs, outputs, role)),
      first_bias_(layout.add_biases(width())),
      sums_(rows, width()),
      deltas_(element, rows, width(), width() - outputs) {}

void LinearLayer::initialise(std::uint64_t seed, Index inputs, double variance, WeightValues& values) const {
  Random random(seed, Purpose::initial_weights, first_bias_);
  const Index all_inputs = inputs + (sparse_ && !first_sparse_ ? sparse_->block().rows : 0);
  const double deviation = std::sqrt(variance / static_cast<double>(std::max<Index>(1, all_inputs)));
  for (Index i = 0; i < all_inputs; ++i) {
    const Index first = i < inputs || !sparse_ ? block_.offset + i * width()
                                               : sparse_->block().offset + (i - inputs) * width();
    for (Index j = 0; j < outputs(); ++j)
      values.matrices[first + j] = static_cast<float>(deviation * random.normal());
  }
}

void LinearLayer::read_last_inputs_sparsely(Index first, std::span<const float> centres,
                                            const SparseInputs& inputs) {
  WeightLayout::Block last = block_;
  last.offset += first * width();
  last.rows -= first;
  sparse_.emplace(last);
  sparse_inputs_ = &inputs;
  first_sparse_ = first;
  for (int j = 0; j < std::ssize(centres); ++j) minus_centres_.values.push_back({j, -centres[j]});
  minus_centres_.end_row();
}

Factor LinearLayer::dense_part_of(const Operand& input) const {
  Factor dense = input.without_padding();
  dense.columns = first_sparse_.value_or(dense.columns);
  return dense;
}

void LinearLayer::forward(const WorkingWeights& weights, const Operand& input) {
  const Factor dense = dense_part_of(input);
  Factor matrix = weights.factor(block_);
  matrix.rows = dense.columns;
  multiply(dense, matrix, sums_.data());
  if (!sparse_) return;
  sparse_->add_outputs(weights, *sparse_inputs_, sums_);
  if (!first_sparse_) return;
  Matrix<float> of_centres = Matrix<float>::Zero(1, width());
  sparse_->add_outputs(weights, minus_centres_, of_centres);
  sums_.rowwise() += of_centres.row(0);
}

void LinearLayer::add_sparse_gradient(Index rows, WeightValues& gradient) {
  if (!sparse_) return;
  Matrix<float> total = Matrix<float>::Zero(1, width());
  for (Index i = 0; i < rows; ++i) {
    deltas_.load(i, {0, width()}, &sums_(i, 0));
    total += sums_.row(i);
  }
  // These rows belong to the dense block, whose gradient is written anew for each batch.
  if (first_sparse_) sparse_->backward(minus_centres_, total, gradient);
  sparse_->add_gradient(*sparse_inputs_, sums_, gradient);
}

void LinearLayer::backward(const WorkingWeights& weights, const Operand& input, Index rows,
                           WeightValues& gradient, float* input_gradient) {
  deltas_.clear_rows_from(rows);
  if (block_.role != BlockRole::fixed)
    multiply(dense_part_of(input).transposed(), deltas_.factor(), gradient.matrices.data() + block_.offset);
  add_sparse_gradient(rows, gradient);
  if (input_gradient == nullptr) return;
  Factor matrix = weights.factor(block_).transposed();
  matrix.rows = outputs();
  multiply(deltas_.without_padding(), matrix, input_gradient);
}

PlainLayer LinearLayer::plain(const WorkingWeights& weights, Index inputs) const {
  const auto* values = static_cast<const float*>(weights.factor(block_).values);
  return {Matrix<float>::Map(values, inputs, width()).leftCols(outputs()),
          Vector<float>::Map(&weights.biases[first_bias_], outputs())};
}

}  // namespace pansurv
