#pragma once

#include <bitset>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace pansurv {

/// How one feature's values fall into bins. Bin 0 is for missing values.
struct FeatureBins {
  static constexpr int most = 256;
  using Set = std::bitset<most>;

  /// Each level has a bin, except that those beyond the commonest 255 in the sample count as missing.
  static FeatureBins of_category(const std::vector<float>& sample, Index levels);
  /// Up to `bins` bins. A value that 80% of the sample have becomes the usual one.
  static FeatureBins of_number(std::vector<float> sample, int bins);
  /// For a number that nearly everyone has at `usual`, from a sample of its other values.
  static FeatureBins of_sparse_number(std::vector<float> others, float usual, int bins);

  int bin_of(float value) const;
  /// The same for many values.
  void find_bins(std::span<const float> values, std::uint8_t* bins) const;
  bool is_category() const { return !of_level.empty(); }
  bool has_usual_value() const { return !std::isnan(usual_value); }
  bool is_sparse() const { return usual_bin >= 0; }

  int count = 0;
  std::vector<float> cuts;  ///< bin b of a number has the values from cuts[b - 2] up to cuts[b - 1]
  std::vector<std::uint8_t> of_level;  ///< a category's bins
  /// The value that most people have, if there is one.
  float usual_value = static_cast<float>(not_a_number);
  int usual_bin = -1;  ///< that value's, if only the others are to be stored
};

/// Some features, with their bins laid end to end as the slots of a histogram.
struct FeatureSet {
  /// The first slots take what belongs to no feature of the set. The last of them holds the total.
  static constexpr int total_slot = 4;

  /// Takes these features, of which `bins` has all.
  void assign(std::span<const int> chosen, const std::vector<FeatureBins>& bins);
  Index slots() const { return first_slot.back(); }

  std::vector<int> features;
  std::vector<int> first_slot;  ///< [features + 1]
};

/// All the features' bins.
struct Binning {
  explicit Binning(std::vector<FeatureBins> of_features);

  std::vector<FeatureBins> features;
  FeatureSet all;
  std::vector<int> dense, sparse;  ///< the features of each kind
  std::vector<int> places;         ///< [feature] in one of those two lists
};

/// A question that divides people.
struct BinSplit {
  int feature = -1;
  FeatureBins::Set right;  ///< the bins that go to the right
  int first_right = 0;     ///< for a number: the lowest of those, apart from that of missing values
};

}  // namespace pansurv
