#pragma once

#include <array>
#include <cmath>

#include "trees/binned_people.hpp"

namespace pansurv {

/// Of a loss by a score that some people share.
struct Derivatives {
  double slope = 0;
  double curvature = 0;
};

inline DerivativePair pair_of(Derivatives in_units) {
  return static_cast<DerivativePair>(std::rint(in_units.slope)) * (DerivativePair{1} << 32) +
         static_cast<DerivativePair>(std::rint(in_units.curvature));
}
inline double slope_in(DerivativePair pair) { return static_cast<int>(pair >> 32); }
inline double curvature_in(DerivativePair pair) { return static_cast<int>(pair); }

struct FoundSplit {
  BinSplit split;  ///< without a feature if nothing gains enough
  double gain = 0;
  std::array<DerivativePair, 2> sums{};  ///< of the left side and the right
};

/// Finds the split that lowers a loss most, to second order. All is in the units of the histogram's pairs.
struct SplitSearch {
  /// Unless `gains` is empty, each feature's rises to that of its best split.
  FoundSplit best_in(const FeatureSet& features, const std::vector<DerivativePair>& histogram,
                     std::span<float> gains, std::uint64_t noise_key) const;

  const Binning& binning;
  double ridge;
  double least_curvature;  ///< of either side
  double least_gain;
  double noise;  ///< the standard deviation of that which is added to the root of each feature's best gain
};

}  // namespace pansurv
