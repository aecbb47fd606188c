#pragma once

#include "neural/hidden_layer.hpp"

namespace pansurv {

/// The shape of a network from features to one score for each outcome.
struct Architecture {
  Index features = 0;
  std::vector<int> hidden;
  Index outcomes = 0;
  LayerStyle style;
  /// Units of a linear layer after the hidden ones; 0 for none.
  int factors = 0;
  /// The length of the outcomes' fixed embeddings, and the activation of the layer that meets them.
  int embedding = 0;
  Activation embedding_activation = Activation::identity;
  /// Each outcome's own layers: on the features, and on those and the shared ones together.
  std::vector<int> branch{};
  std::vector<int> head{};
  double branch_dropout = 0;
  double head_dropout = 0;
  /// More features, which are mostly zero and are read apart from the others. It is never stored.
  Index sparse_features = 0;

  bool is_branched() const { return !branch.empty() || !head.empty(); }
  bool can_read_sparse_features() const { return !hidden.empty() && !is_branched(); }
  /// What the units that meet the embeddings start from. They must carry scores of either sign, and a
  /// rectifier that starts at zero is soon pushed below it for everyone, from where it never returns.
  float embedding_bias() const {
    const bool symmetric =
        embedding_activation == Activation::identity || embedding_activation == Activation::tanh;
    return symmetric ? 0 : 3;
  }
  /// bf16 products take their inputs in pairs.
  Index input_width() const { return round_up(std::max<Index>(1, features), 2); }
  /// Without padding or biases.
  double weight_count() const;

  /// What scoring needs, which leaves out dropout.
  Archive archive() const;
  static Architecture from(const Archive& stored);
};

}  // namespace pansurv
