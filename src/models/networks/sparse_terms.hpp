#pragma once

#include "features/split_terms.hpp"
#include "neural/architecture.hpp"

namespace pansurv {

// A network can read sparse terms apart, each as its distance from its usual value, and then takes time only
// for the unusual cells. It is stored as the same function of the standardised terms, in their order.

/// From the architecture that reads all terms as dense ones.
Architecture split_architecture(Architecture whole, const TermLayout& layout);
/// From the weights of that `whole` architecture to those of the split one, and back.
WeightValues split_weights(const Architecture& whole, const TermLayout& layout, WeightValues values);
WeightValues whole_weights(const Architecture& whole, const TermLayout& layout, WeightValues values);

void append_sparse_terms(const SplitTerms& terms, SparseInputs& inputs);

}  // namespace pansurv
