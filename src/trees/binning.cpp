#include "trees/binning.hpp"

#include <algorithm>
#include <array>
#include <boost/sort/spreadsort/float_sort.hpp>
#include <cmath>
#include <numbers>

namespace pansurv {
namespace {

/// A value above `low` and not above `high`.
float cut_between(float low, float high) {
  const float middle = low / 2 + high / 2;
  return middle > low ? middle : high;
}

/// Bins are narrowest in the tails, where a biomarker's risk often lies. A value that fills a bin gets it to
/// itself.
std::vector<float> cuts_of(const std::vector<float>& sorted, int bins) {
  std::vector<float> cuts;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i - 1] < sorted[i]) cuts.push_back(cut_between(sorted[i - 1], sorted[i]));
  }
  if (std::ssize(cuts) < bins) return cuts;
  std::vector<float> chosen;
  for (int b = 1; b < bins; ++b) {
    const double share = std::pow(std::sin(std::numbers::pi / 2 * b / bins), 2);
    const auto above = std::ranges::upper_bound(cuts, sorted[static_cast<Index>(share * std::ssize(sorted))]);
    const bool below_is_free = above != cuts.begin() && (chosen.empty() || chosen.back() < above[-1]);
    if (below_is_free) {
      chosen.push_back(above[-1]);
    } else if (above != cuts.end() && (chosen.empty() || chosen.back() < *above)) {
      chosen.push_back(*above);
    }
  }
  return chosen;
}

void sort_without_missing(std::vector<float>& values) {
  std::erase_if(values, [](float value) { return std::isnan(value); });
  boost::sort::spreadsort::float_sort(values.begin(), values.end());
}

}  // namespace

FeatureBins FeatureBins::of_category(const std::vector<float>& sample, Index levels) {
  std::vector<Index> counts(levels), order = places_in({0, levels});
  for (const float level : sample) {
    if (!std::isnan(level)) ++counts[static_cast<Index>(level)];
  }
  std::ranges::stable_sort(order, std::greater(), [&](Index level) { return counts[level]; });
  FeatureBins found;
  found.of_level.resize(levels);
  found.count = 1 + static_cast<int>(std::min<Index>(levels, most - 1));
  for (int bin = 1; bin < found.count; ++bin) found.of_level[order[bin - 1]] = static_cast<std::uint8_t>(bin);
  return found;
}

FeatureBins FeatureBins::of_number(std::vector<float> sample, int bins) {
  const Index people = std::ssize(sample);
  sort_without_missing(sample);
  const float median = sample.empty() ? 0 : sample[sample.size() / 2];
  if (5 * std::ranges::count(sample, median) >= 4 * people) {
    std::erase(sample, median);
    return of_sparse_number(std::move(sample), median, bins);
  }
  FeatureBins found;
  found.cuts = cuts_of(sample, std::min(bins, most - 1));
  found.count = 2 + static_cast<int>(found.cuts.size());
  return found;
}

FeatureBins FeatureBins::of_sparse_number(std::vector<float> others, float usual, int bins) {
  // These are enough to fill a bin, and leave most of the bins to the other values.
  others.insert(others.end(), others.size() / 2 + 1, usual);
  sort_without_missing(others);
  FeatureBins found;
  found.cuts = cuts_of(others, std::min(bins, most - 1));
  // A rare code may have escaped the sample.
  if (found.cuts.empty())
    found.cuts.push_back(std::nextafter(usual + 1e-6F, std::numeric_limits<float>::max()));
  found.count = 2 + static_cast<int>(found.cuts.size());
  found.usual_value = usual;
  found.usual_bin = found.bin_of(usual);
  return found;
}

int FeatureBins::bin_of(float value) const {
  if (std::isnan(value)) return 0;
  if (is_category()) return of_level[static_cast<Index>(value)];
  return 1 + static_cast<int>(std::ranges::upper_bound(cuts, value) - cuts.begin());
}

void FeatureBins::find_bins(std::span<const float> values, std::uint8_t* bins) const {
  constexpr std::size_t lanes = 64;
  std::size_t done = 0;
  // Counting the cuts below many values at once is far quicker than a search for each.
  for (; !is_category() && done + lanes <= values.size(); done += lanes) {
    const float* some = &values[done];
    std::array<int, lanes> found{};
    for (std::size_t i = 0; i < lanes; ++i) found[i] = std::isnan(some[i]) ? 0 : 1;
    for (const float cut : cuts) {
#pragma omp simd
      for (std::size_t i = 0; i < lanes; ++i) found[i] += some[i] >= cut ? 1 : 0;
    }
    std::ranges::copy(found, bins + done);
  }
  for (; done < values.size(); ++done) bins[done] = static_cast<std::uint8_t>(bin_of(values[done]));
}

void FeatureSet::assign(std::span<const int> chosen, const std::vector<FeatureBins>& bins) {
  features.assign(chosen.begin(), chosen.end());
  first_slot.assign(1, total_slot + 1);
  for (const int j : features) first_slot.push_back(first_slot.back() + bins[j].count);
}

Binning::Binning(std::vector<FeatureBins> of_features) : features(std::move(of_features)) {
  std::vector<int> every;
  for (int j = 0; j < std::ssize(features); ++j) {
    std::vector<int>& alike = features[j].is_sparse() ? sparse : dense;
    places.push_back(static_cast<int>(alike.size()));
    alike.push_back(j);
    every.push_back(j);
  }
  all.assign(every, features);
}

}  // namespace pansurv
