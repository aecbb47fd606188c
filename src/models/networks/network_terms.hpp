#pragma once

#include "models/model.hpp"
#include "neural/architecture.hpp"

namespace pansurv {

/// This rank's training and validation people, as a network reads them. The validation people's terms are
/// tamed: see TrainingRange.
struct NetworkTerms {
  struct OfSample {
    Operand dense;
    SparseInputs sparse;  ///< empty unless the architecture has sparse features
  };

  /// Collective.
  NetworkTerms(const FitJob& job, const Architecture& architecture, Element element);

  OfSample training, validation;
};

}  // namespace pansurv
