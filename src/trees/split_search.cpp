#include "trees/split_search.hpp"

#include <algorithm>
#include <numbers>

namespace pansurv {
namespace {

/// The ways to divide one feature's bins in a node. The bins are put in an order, and a cut sends the first
/// few to the left. A number's missing values come first, and then in a second set of cuts last.
class Cuts {
 public:
  Cuts(const SplitSearch& search, DerivativePair total)
      : ridge_(search.ridge), least_(search.least_curvature), total_(total) {}

  void take(const FeatureBins& bins, const DerivativePair* slots) {
    bins_ = &bins;
    count_ = bins.count - 1;
    DerivativePair left = 0;
    if (bins.is_category()) {
      for (int b = 0; b < bins.count; ++b)
        order_[b] = {slope_in(slots[b]) / (curvature_in(slots[b]) + ridge_ + 1), b};
      std::sort(order_.begin(), order_.begin() + bins.count);
      for (int n = 0; n < count_; ++n) lefts_[n] = left += slots[order_[n].bin];
      return;
    }
    for (int b = 0; b < count_; ++b) lefts_[b] = left += slots[b];
    if (slots[0] == 0) return;
    for (int b = 1; b + 1 < bins.count; ++b) lefts_[count_++] = lefts_[b] - slots[0];
  }

  /// Twice the fall in the loss if each side takes its Newton step.
  double fall_of(DerivativePair left) const {
    const double a = curvature_in(left), b = curvature_in(total_ - left);
    const double g = slope_in(left), h = slope_in(total_ - left);
    const double fall = (g * g * (b + ridge_) + h * h * (a + ridge_)) / ((a + ridge_) * (b + ridge_));
    return (a < b ? a : b) >= least_ ? fall : 0;
  }

  double best_fall() const {
    double best = 0;
#pragma omp simd reduction(max : best)
    for (int n = 0; n < count_; ++n) {
      const double fall = fall_of(lefts_[n]);
      best = fall > best ? fall : best;
    }
    return best;
  }

  FoundSplit best_split(int feature) const {
    const auto cut =
        static_cast<int>(std::ranges::max_element(lefts_.begin(), lefts_.begin() + count_, {},
                                                  [&](DerivativePair left) { return fall_of(left); }) -
                         lefts_.begin());
    FoundSplit found{{feature, {}, 0}, 0, {lefts_[cut], total_ - lefts_[cut]}};
    BinSplit& split = found.split;
    if (bins_->is_category()) {
      for (int n = cut + 1; n < bins_->count; ++n) split.right.set(order_[n].bin);
      return found;
    }
    const int first_set = bins_->count - 1;
    split.first_right = cut < first_set ? cut + 1 : cut - first_set + 2;
    split.right = ~FeatureBins::Set() << split.first_right;
    // If nobody here lacks the feature, whoever does later goes with the majority.
    split.right[0] = lefts_[0] != 0 ? cut >= first_set : 2 * curvature_in(lefts_[cut]) < curvature_in(total_);
    return found;
  }

 private:
  double ridge_, least_;
  DerivativePair total_;
  const FeatureBins* bins_ = nullptr;
  int count_ = 0;
  std::array<DerivativePair, std::size_t{2} * FeatureBins::most> lefts_;  ///< [cut]
  struct Ranked {
    double step;
    int bin;
    bool operator<(const Ranked& other) const {
      return step != other.step ? step < other.step : bin < other.bin;
    }
  };
  std::array<Ranked, FeatureBins::most> order_;
};

/// A number of mean 0 and variance 1 for each key, at a fraction of the cost of Random::normal.
double nearly_normal(std::uint64_t key) {
  for (const std::uint64_t odd : {0x9E3779B97F4A7C15U, 0xD6E8FEB86659FD93U})
    key = key * odd ^ key * odd >> 32;
  const auto sum =
      static_cast<double>((key & 0xffff) + (key >> 16 & 0xffff) + (key >> 32 & 0xffff) + (key >> 48));
  return (sum * 0x1p-16 - 2) * std::numbers::sqrt3;
}

}  // namespace

FoundSplit SplitSearch::best_in(const FeatureSet& features, const std::vector<DerivativePair>& histogram,
                                std::span<float> gains, std::uint64_t noise_key) const {
  const DerivativePair total = histogram[FeatureSet::total_slot];
  if (curvature_in(total) < 2 * least_curvature) return {};
  const double unsplit = std::pow(slope_in(total), 2) / (curvature_in(total) + ridge);
  Cuts cuts(*this, total);
  double best = 0;
  Index chosen = -1;
  for (Index f = 0; f < std::ssize(features.features); ++f) {
    const FeatureBins& bins = binning.features[features.features[f]];
    const DerivativePair* slots = &histogram[features.first_slot[f]];
    if (bins.is_sparse() && curvature_in(total - slots[bins.usual_bin]) < least_curvature) continue;
    cuts.take(bins, slots);
    double gain = cuts.best_fall() - unsplit;
    if (gain <= least_gain) continue;
    if (noise > 0)
      gain = std::pow(
          std::max(0.01 * noise, std::sqrt(gain) + noise * nearly_normal(noise_key + features.features[f])),
          2);
    if (!gains.empty()) gains[f] = std::max(gains[f], static_cast<float>(gain));
    if (gain > best) best = gain, chosen = f;
  }
  if (chosen < 0) return {};
  cuts.take(binning.features[features.features[chosen]], &histogram[features.first_slot[chosen]]);
  FoundSplit found = cuts.best_split(features.features[chosen]);
  found.gain = best;
  return found;
}

}  // namespace pansurv
