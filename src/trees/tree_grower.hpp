#pragma once

#include "core/random.hpp"
#include "parallel/communicator.hpp"
#include "trees/grown_tree.hpp"
#include "trees/split_search.hpp"

namespace pansurv {

/// What a sample of the people must be good enough for. With `none`, everyone is taken.
enum class SampleUse { splits, leaves, none };

struct GrowthSettings {
  int depth = 3;   ///< 0 is any
  int leaves = 0;  ///< above 0, the best splits come first, until there are this many leaves
  double min_child_weight = 0.5;
  double ridge = 10;
  double min_gain = 0;
  double subsample = 1;
  /// The standard deviation of noise in the z-score by which each feature competes for a split. The trees
  /// then spread over features that are about equally good, and trust the luckiest one less.
  double split_noise = 0;
  /// Above 0, each node tries this many features of its own, as in a forest.
  Index features_per_split = 0;
  SampleUse sample_use = SampleUse::splits;
};

/// The first and second derivatives of a loss by the score of each of this rank's people.
struct ScoreDerivatives {
  const float* slopes;
  const float* curvatures;
};

/// Finds the splits of trees from histograms that add up over the ranks.
///
/// Most people's derivatives are tiny, since most have no event. So each tree's histograms come from a fresh
/// sample, drawn in proportion to the derivatives and weighted to stand for everyone. They hold integers,
/// and so the splits do not depend on the ranks.
class TreeGrower {
 public:
  /// `people` must outlive this. Collective.
  TreeGrower(Communicator comm, const BinnedPeople& people, GrowthSettings settings);

  /// The derivatives with zeros for those outside a fresh `subsample`. They last until the next call.
  ScoreDerivatives subsampled(ScoreDerivatives derivatives, Random& random);
  /// A tree on some features, whose leaves hold the sample's Newton steps. Collective.
  GrownTree grow(ScoreDerivatives derivatives, const FeatureSet& features, Random& random);
  /// For each of the last tree's features, the most that a split on it would have gained in any node.
  const std::vector<float>& gains() const { return gains_; }
  /// For each slot of all the features, the sum of the slopes and that of the curvatures. Collective.
  std::vector<Derivatives> sums_by_bin(ScoreDerivatives derivatives, Random& random);
  /// The variance of those slopes' sums over that without sampling.
  double sampling_inflation() const { return inflation_; }

 private:
  /// A leaf that has a split to offer.
  struct Candidate {
    double priority;
    int leaf;
    int depth;
    Range sample;
    FoundSplit found;
    std::vector<DerivativePair> histogram;
  };

  /// A random number for each person, uniform on all 32 bits, which is new for each key.
  std::uint32_t draw_of(Index person, std::uint32_t key) const { return draws_[person] * (key | 1); }
  /// Returns this rank's sample. Collective.
  Range draw_sample(ScoreDerivatives derivatives, Random& random);
  std::vector<DerivativePair> measure(const FeatureSet& features, Range sample);
  const FeatureSet& draw_features(const FeatureSet& features, Random& random);
  /// Moves those who go right to the end of the range, and returns where they begin.
  Index partition(Range sample, const BinSplit& split);

  Communicator comm_;
  const BinnedPeople* people_;
  GrowthSettings settings_;
  double everyone_;
  std::vector<std::uint32_t> draws_;
  Matrix<float> subsampled_;
  std::vector<int> sample_, spare_sample_;
  std::vector<DerivativePair> pairs_, spare_pairs_;  ///< for each of the sample
  std::vector<std::uint8_t> bins_;
  double scale_ = 1;  ///< the units of a pair in a derivative of 1
  double inflation_ = 1;
  std::vector<float> gains_;
  FeatureSet drawn_;
  std::vector<int> shuffled_;
  std::vector<std::vector<DerivativePair>> spare_histograms_;
};

}  // namespace pansurv
