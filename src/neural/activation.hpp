#pragma once

#include "core/numbers.hpp"

namespace pansurv {

/// The values are stored in models.
enum class Activation { silu = 0, relu = 1, leaky_relu = 2, elu = 3, selu = 4, tanh = 5, identity = 6 };

/// Replaces `values` by their activations, and writes the derivatives to `slopes`.
void activate(Activation activation, Index count, float* values, float* slopes);

}  // namespace pansurv
