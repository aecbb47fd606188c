#pragma once

#include <vector>

#include "core/arrays.hpp"
#include "neural/activation.hpp"

namespace pansurv {

/// A trained layer without padding, with any batch norm folded into its weights and biases.
struct PlainLayer {
  Matrix<float> weights;  ///< [inputs, units]
  Vector<float> biases;
  Activation activation = Activation::identity;
};

using PlainLayers = std::vector<PlainLayer>;

/// What a trained network computes, for those who look inside it.
struct PlainNetwork {
  /// Without heads, its last layer gives the scores.
  PlainLayers trunk;
  /// For each outcome. A head reads the trunk's output and then its branch's, if that has layers.
  std::vector<PlainLayers> branches{};
  std::vector<PlainLayers> heads{};
};

}  // namespace pansurv
