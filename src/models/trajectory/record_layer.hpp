#pragma once

#include "models/trajectory/piece_formulas.hpp"
#include "neural/sparse_layer.hpp"

namespace pansurv {

/// Turns a record into a vector. Its first part is the sum of each dated term's own embedding, and of one
/// that all terms of its kind share, so that a diagnosis too rare to be learnt still counts as a diagnosis.
///
/// Then comes a part for each kind: the sum of the loadings that the diagnoses have as outcomes. What leads
/// to a disease also says much about what follows it, and this way both teach the same weights.
class RecordLayer {
 public:
  RecordLayer(WeightLayout& layout, std::vector<DatedTermRole> roles, Index embedding, Index factors,
              Index outcomes);

  static Index kinds_among(const std::vector<DatedTermRole>& roles);
  Index width() const { return embedding() + kinds_ * factors_; }

  /// Writes the first columns of `sums`. `loadings` is the network's block of [factors, outcomes].
  void forward(const WorkingWeights& weights, const WeightLayout::Block& loadings, const SparseInputs& dated,
               Matrix<float>& sums);
  /// For the rows of the last forward(). It writes the embeddings' gradient, and adds to the loadings'.
  void backward(const WeightLayout::Block& loadings, const SparseInputs& dated, const Matrix<float>& deltas,
                WeightValues& gradient);
  /// [dated terms, width()] what each adds to the vector.
  Matrix<float> plain(const WeightValues& values, const WeightLayout::Block& loadings) const;

 private:
  Index embedding() const { return embeddings_.block().outputs; }
  Index first_of(const DatedTermRole& role) const { return embedding() + role.kind * factors_; }

  std::vector<DatedTermRole> roles_;
  Index kinds_, factors_;
  SparseLayer embeddings_;
  SparseInputs inputs_;       ///< of the embeddings, own and shared
  Matrix<float> by_factor_;   ///< the loadings as they are stored
  Matrix<float> by_outcome_;  ///< their transpose, or its gradient
};

}  // namespace pansurv
