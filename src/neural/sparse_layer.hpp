#pragma once

#include <span>

#include "neural/weights.hpp"

namespace pansurv {

struct SparseValue {
  int input;
  float value;
};

/// A batch's inputs, without the zeros.
struct SparseInputs {
  std::vector<int> first{0};  ///< [rows + 1]
  std::vector<SparseValue> values;

  Index rows() const { return std::ssize(first) - 1; }
  std::span<const SparseValue> of(Index row) const {
    return {values.data() + first[row], values.data() + first[row + 1]};
  }
  void append_row(std::span<const SparseValue> row) {
    values.insert(values.end(), row.begin(), row.end());
    end_row();
  }
  /// Makes a row of the values that were appended since the last one.
  void end_row() { first.push_back(static_cast<int>(values.size())); }
  void clear() {
    first.resize(1);
    values.clear();
  }
};

/// A linear layer without biases, for inputs that are mostly zero. It takes time only for the others. Its
/// weights start at zero, so that an input that is seldom seen adds no noise.
class SparseLayer {
 public:
  SparseLayer(WeightLayout& layout, Index inputs, Index outputs, BlockRole role)
      : block_(layout.add_matrix(inputs, outputs, role)) {}
  /// On rows that another layer has laid out.
  explicit SparseLayer(const WeightLayout::Block& block) : block_(block) {}

  const WeightLayout::Block& block() const { return block_; }
  /// Writes the outputs of each row to the first columns of that row of `sums`.
  void forward(const WorkingWeights& weights, const SparseInputs& inputs, Matrix<float>& sums) const;
  /// From the derivatives by those columns, writes the gradient by the weights.
  void backward(const SparseInputs& inputs, const Matrix<float>& deltas, WeightValues& gradient) const;
  /// The same two, but adding to what is there.
  void add_outputs(const WorkingWeights& weights, const SparseInputs& inputs, Matrix<float>& sums) const;
  void add_gradient(const SparseInputs& inputs, const Matrix<float>& deltas, WeightValues& gradient) const;

 private:
  WeightLayout::Block block_;
};

}  // namespace pansurv
