#pragma once

#include <functional>

#include "models/trajectory/hazard_network.hpp"
#include "models/trajectory/piece_rows.hpp"
#include "models/trajectory/record_layer.hpp"
#include "neural/layer_stack.hpp"

namespace pansurv {

struct PieceArchitecture {
  std::vector<DatedTermRole> dated;
  Index undated = 0;
  int embedding = 0;
  std::vector<int> hidden;
  LayerStyle style;
  int factors = 0;
  Index pieces = 0;
  Index outcomes = 0;

  /// Without padding or biases.
  double weight_count() const;
};

/// A HazardNetwork in training, with the working space for batches of a fixed number of moments.
///
/// Each piece's factors are those of the piece before it plus a step, which starts at zero. A late piece,
/// with few events, then stays close to the earlier ones.
class PieceNetwork {
 public:
  PieceNetwork(WeightLayout& layout, PieceArchitecture architecture, Element element, Index moments);
  PieceNetwork(const PieceNetwork&) = delete;
  PieceNetwork& operator=(const PieceNetwork&) = delete;

  Element element() const { return input_.element(); }
  Index capacity() const { return input_.rows(); }
  void initialise(std::uint64_t seed, std::span<const float> log_rates, WeightValues& values) const;
  std::span<const float> output_biases(const WeightValues& values) const;

  /// Writes this rank's part of the gradient of the loss.
  void differentiate(WorkingWeights& weights, const Batch& batch, const MomentBatch& moments,
                     WeightValues& gradient);
  /// Calls visit(row, sums) for each row of what followed, without dropout. `sums` are the log hazards less
  /// output_biases().
  void predict(WorkingWeights& weights, const MomentBatch& moments,
               const std::function<void(Index, const float*)>& visit);

  /// Fills in the weights.
  void copy_into(const WeightValues& values, HazardNetwork& network) const;

 private:
  void find_factors(WorkingWeights& weights, const MomentBatch& moments, const Batch* batch);
  void find_sums(const WorkingWeights& weights, const PieceRows& rows, Range block);
  void differentiate_loss(const WorkingWeights& weights, const PieceRows& rows, Range block,
                          float* of_biases);
  void back_from_factors(const WorkingWeights& weights, const Batch& batch, WeightValues& gradient);

  PieceArchitecture shape_;
  RecordLayer record_;
  Operand input_;
  LayerStack trunk_;
  LinearLayer steps_;
  Operand factors_;  ///< of a block of rows
  LinearLayer outputs_;

  Matrix<float> input_values_, input_gradient_, by_factors_, by_block_;
  Vector<float> by_loadings_, row_;
};

}  // namespace pansurv
