#pragma once

#include <span>

#include "models/trajectory/piece_formulas.hpp"
#include "neural/sparse_layer.hpp"

namespace pansurv {

/// What followed some moments. It has a row for each moment and each piece of time ahead in which the person
/// was still followed. Exposures and events are those of a PieceWindow.
struct PieceRows {
  struct Row {
    int moment, piece;
    float weight;
  };

  std::vector<int> class_of;  ///< [outcomes]
  int classes = 0;
  std::vector<Row> rows;
  std::vector<float> exposures;  ///< [rows, classes]
  std::vector<int> first_exception{0};
  /// The outcomes for which the person had an event, or another exposure than that of their class.
  std::vector<OwnExposure> exceptions;

  Index size() const { return std::ssize(rows); }
  std::span<const OwnExposure> exceptions_of(Index row) const {
    return {exceptions.data() + first_exception[row], exceptions.data() + first_exception[row + 1]};
  }
  /// Writes a row's exposure for some outcomes to their places in `of_outcomes`.
  void spread(Index row, Range outcomes, float* of_outcomes) const {
    const float* const of_class = &exposures[row * classes];
    const int* const own_class = class_of.data();
    // For a few classes, a pass for each is faster than a gather.
    if (classes <= 8) {
      std::fill_n(of_outcomes + outcomes.begin, outcomes.size(), of_class[0]);
      for (int c = 1; c < classes; ++c) {
        const float exposure = of_class[c];
        if (exposure == of_class[0]) continue;
#pragma omp simd
        for (Index k = outcomes.begin; k < outcomes.end; ++k)
          of_outcomes[k] = own_class[k] == c ? exposure : of_outcomes[k];
      }
    } else {
      for (Index k = outcomes.begin; k < outcomes.end; ++k) of_outcomes[k] = of_class[own_class[k]];
    }
    for (const OwnExposure& exception : exceptions_of(row)) {
      if (exception.outcome >= outcomes.begin && exception.outcome < outcomes.end)
        of_outcomes[exception.outcome] = exception.exposure;
    }
  }
};

/// Some moments: what was known at each, and what followed.
struct MomentBatch {
  SparseInputs dated;
  Matrix<float> undated;
  PieceRows followed;
};

}  // namespace pansurv
