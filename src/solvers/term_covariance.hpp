#pragma once

#include <algorithm>
#include <vector>

#include "core/arrays.hpp"

namespace pansurv {

/// What the solvers know of standardised features, to stand in for the Hessians of their losses. A feature
/// that is not covered counts as uncorrelated with all others, so that thousands of rare ones cost little.
struct TermCovariance {
  TermCovariance() = default;
  /// Covers every feature.
  explicit TermCovariance(Matrix<float> of_all)
      : values(std::move(of_all)), covered(places_in({0, values.rows()})), skews(values.rows()) {}

  Index features() const { return std::ssize(skews); }
  bool covers_all() const { return std::ssize(covered) == features(); }

  /// Of some of the features, which are numbered anew in the given order.
  TermCovariance among(const std::vector<Index>& some) const {
    TermCovariance part;
    std::vector<Index> places;
    for (const Index feature : some) {
      const auto found = std::ranges::lower_bound(covered, feature);
      if (found != covered.end() && *found == feature) {
        part.covered.push_back(part.features());
        places.push_back(found - covered.begin());
      }
      part.skews.push_back(skews[feature]);
    }
    part.values = values(places, places);
    return part;
  }

  Matrix<float> values;        ///< among the covered features
  std::vector<Index> covered;  ///< ascending
  /// For each sparse feature, about the step from its usual value to the others, and 0 for a dense one. A
  /// coefficient b multiplies the hazards of those few people, and so the curvature, by exp(skew b).
  std::vector<float> skews;
};

}  // namespace pansurv
