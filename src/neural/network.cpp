#include "neural/network.hpp"

#include "neural/branched_network.hpp"

namespace pansurv {
namespace {

std::vector<LayerShape> trunk_shapes(const Architecture& architecture) {
  std::vector<LayerShape> shapes = layer_shapes(architecture.hidden, architecture.style);
  if (architecture.factors > 0) shapes.push_back({architecture.factors, {Activation::identity}});
  // Small, so that the first scores are near the biases.
  if (architecture.embedding > 0)
    shapes.push_back(
        {architecture.embedding, {architecture.embedding_activation}, 0.01, architecture.embedding_bias()});
  return shapes;
}

}  // namespace

std::unique_ptr<Network> Network::make(WeightLayout& layout, const Architecture& architecture,
                                       Element element, Index rows) {
  if (architecture.is_branched())
    return std::make_unique<BranchedNetwork>(layout, architecture, element, rows);
  std::unique_ptr<Network> network =
      std::make_unique<Perceptron>(layout, architecture, element, rows, BlockRole::reads_features);
  if (architecture.sparse_features > 0)
    network->trunk_.first().linear().add_sparse_inputs(layout, architecture.sparse_features,
                                                       network->sparse_input_);
  return network;
}

Network::Network(WeightLayout& layout, const Architecture& architecture, Element element, Index rows,
                 BlockRole first_role)
    : input_(element, rows, architecture.input_width()),
      trunk_(layout, input_, architecture.features, first_role, trunk_shapes(architecture)) {}

PanelScorer Network::split_panel_scorer(const WeightValues& values, const Operand& features,
                                        const SparseInputs& sparse) {
  sparse_of_panel_ = &sparse;
  PanelScorer scorer = panel_scorer(values, features);
  sparse_of_panel_ = nullptr;
  return scorer;
}

void Network::for_input_blocks(const Operand& features, const std::function<void(Range)>& use) {
  for_blocks(features.rows(), input_.rows(), [&](Range block) {
    for (Index i = 0; i < block.size(); ++i) input_.copy_row(i, features, block.begin + i);
    sparse_input_.clear();
    for (Index i = block.begin; i < block.end && sparse_of_panel_ != nullptr; ++i)
      sparse_input_.append_row(sparse_of_panel_->of(i));
    use(block);
  });
}

}  // namespace pansurv
