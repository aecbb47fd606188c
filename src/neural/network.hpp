#pragma once

#include <memory>

#include "neural/architecture.hpp"
#include "neural/layer_stack.hpp"
#include "neural/objective.hpp"

namespace pansurv {

/// How a network's output layer starts.
struct OutputStart {
  std::vector<float> biases;
  /// [outcomes, Architecture::embedding], which then stay as they are.
  Matrix<float> embeddings{};
  /// Of the weights otherwise, times the number of inputs. At 0, everyone's first scores are the biases.
  double variance = 0;
};

/// A network's layers, in the parts that PlainNetwork has.
struct NetworkPlaces {
  LayerPlaces trunk;
  std::vector<LayerPlaces> branches{};
  std::vector<LayerPlaces> heads{};
};

/// From features to scores. It holds the working space for batches of a fixed number of rows. The weights are
/// the caller's, and its constructor adds them to a layout, so that networks can be parts of larger ones.
class Network {
 public:
  static std::unique_ptr<Network> make(WeightLayout& layout, const Architecture& architecture,
                                       Element element, Index rows);
  virtual ~Network() = default;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  /// Where the caller puts a batch's features.
  Operand& input() { return input_; }
  SparseInputs& sparse_input() { return sparse_input_; }
  /// See LinearLayer::read_last_inputs_sparsely. It needs a hidden layer, and no branches.
  void read_last_features_sparsely(Index first, std::span<const float> centres) {
    trunk_.first().linear().read_last_inputs_sparsely(first, centres, sparse_input_);
  }

  virtual void initialise(std::uint64_t seed, const OutputStart& start, WeightValues& values) const = 0;
  /// Every outcome's score for the rows of input(), with padding after them. With a batch it is a training
  /// pass; without, there is no dropout and batch norm uses its running statistics.
  virtual Matrix<float>& score(WorkingWeights& weights, const Batch* batch) = 0;
  /// Writes this rank's part of the gradient of the batch's mean loss.
  virtual void differentiate(WorkingWeights& weights, const Batch& batch, Objective& objective,
                             WeightValues& gradient) = 0;
  /// For any number of people. It is good until the next call, and while `values` lasts.
  virtual PanelScorer panel_scorer(const WeightValues& values, const Operand& features) = 0;
  /// The same for a network that also has sparse features.
  PanelScorer split_panel_scorer(const WeightValues& values, const Operand& features,
                                 const SparseInputs& sparse);
  /// From weights in fp32.
  virtual PlainNetwork plain(const WorkingWeights& weights) const = 0;
  virtual NetworkPlaces places() const = 0;

 protected:
  Network(WeightLayout& layout, const Architecture& architecture, Element element, Index rows,
          BlockRole first_role);

  /// The layers that all outcomes share.
  LayerStack& trunk() { return trunk_; }
  const LayerStack& trunk() const { return trunk_; }
  /// Puts consecutive blocks of `features` in input(), and calls use(block) for each.
  void for_input_blocks(const Operand& features, const std::function<void(Range)>& use);

 private:
  Operand input_;
  SparseInputs sparse_input_;
  const SparseInputs* sparse_of_panel_ = nullptr;  ///< during split_panel_scorer()
  LayerStack trunk_;
};

}  // namespace pansurv
