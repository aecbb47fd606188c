#include "trees/tree_grower.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace pansurv {
namespace {

/// Appends the places of the ones among 64 bytes of 0 or 1, counted from `first`.
int* append_marked(const std::uint8_t* marks, Index first, int* places) {
  std::uint64_t bits = 0;
  for (int word = 0; word < 8; ++word) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, marks + 8 * word, 8);
    // The product gathers the lowest bit of each byte into the top byte.
    bits |= (bytes * 0x0102040810204080 >> 56) << 8 * word;
  }
  for (; bits != 0; bits &= bits - 1) *places++ = static_cast<int>(first + std::countr_zero(bits));
  return places;
}

}  // namespace

TreeGrower::TreeGrower(Communicator comm, const BinnedPeople& people, GrowthSettings settings)
    : comm_(std::move(comm)),
      people_(&people),
      settings_(settings),
      everyone_(static_cast<double>(comm_.sum_of(people.people()))),
      sample_(people.people() + 1),
      spare_sample_(sample_.size()),
      pairs_(sample_.size()),
      spare_pairs_(sample_.size()),
      bins_(sample_.size()) {
  const Index first = comm_.sum_before(people.people());
  for (Index i = 0; i < people.people(); ++i)
    draws_.push_back(static_cast<std::uint32_t>(Random(0, Purpose::resample, first + i).bits()) | 1);
}

ScoreDerivatives TreeGrower::subsampled(ScoreDerivatives derivatives, Random& random) {
  if (settings_.subsample >= 1) return derivatives;
  const auto key = static_cast<std::uint32_t>(random.bits());
  const auto limit = static_cast<std::uint32_t>(settings_.subsample * 0x1p32);
  const Index people = people_->people();
  subsampled_.resize(2, people);
  float *slopes = subsampled_.data(), *curvatures = slopes + people;
#pragma omp simd
  for (Index i = 0; i < people; ++i) {
    const float share = draw_of(i, key) < limit ? 1 : 0;
    slopes[i] = share * derivatives.slopes[i];
    curvatures[i] = share * derivatives.curvatures[i];
  }
  return {slopes, curvatures};
}

Range TreeGrower::draw_sample(ScoreDerivatives derivatives, Random& random) {
  const auto key = static_cast<std::uint32_t>(random.bits());
  const auto size_of = [derivatives](Index i) {
    const float slope = std::abs(derivatives.slopes[i]), curvature = derivatives.curvatures[i];
    return slope > curvature ? slope : curvature;
  };
  const Index people = people_->people();
  double sizes = 0;
#pragma omp simd reduction(+ : sizes)
  for (Index i = 0; i < people; ++i) sizes += size_of(i);
  // Rounding hides the order of the sum.
  const float total = std::max(1e-6F, static_cast<float>(comm_.sum_of(sizes)));
  scale_ = std::ldexp(1.0, 28 - std::ilogb(total));
  // The total is about twice the events, so an ample sample has four controls for each case.
  constexpr double few_people = 4000;
  const double ample = std::max(1000.0, 4.0 * total),
               affordable = std::clamp(everyone_ / 3, few_people, 64'000.0);
  const double wanted = settings_.sample_use == SampleUse::leaves ? ample : std::min(ample, affordable);
  const bool takes_all = settings_.sample_use == SampleUse::none || everyone_ <= few_people;
  const auto rate = static_cast<float>(takes_all ? 1e20 : wanted / total);
  inflation_ = 1 + std::max(0.0, 1 / rate - total / 2 / everyone_);

  int* next = sample_.data();
  for_blocks(people, 512, [&](Range block) {
    std::array<std::uint8_t, 512> chosen{};
#pragma omp simd
    for (Index i = block.begin; i < block.end; ++i) {
      const float draw = static_cast<float>(static_cast<int>(draw_of(i, key) >> 8)) + 0.5F;
      chosen[i - block.begin] = draw < 0x1p24F * rate * size_of(i) ? 1 : 0;
    }
    for (Index i = 0; i < block.size(); i += 64) next = append_marked(&chosen[i], block.begin + i, next);
  });
  const Index count = next - sample_.data();
  for (Index n = 0; n < count; ++n) {
    const int i = sample_[n];
    const double weight = scale_ / std::min(1.0F, rate * size_of(i));
    pairs_[n] = pair_of({weight * derivatives.slopes[i], weight * derivatives.curvatures[i]});
  }
  return {0, count};
}

std::vector<DerivativePair> TreeGrower::measure(const FeatureSet& features, Range sample) {
  std::vector<DerivativePair> histogram;
  if (!spare_histograms_.empty()) {
    histogram = std::move(spare_histograms_.back());
    spare_histograms_.pop_back();
  }
  people_->measure(features, std::span(sample_).subspan(sample.begin, sample.size()), &pairs_[sample.begin],
                   histogram);
  comm_.sum(histogram);
  for (std::size_t f = 0; f < features.features.size(); ++f) {
    const int usual = people_->binning().features[features.features[f]].usual_bin;
    if (usual < 0) continue;
    DerivativePair rest = histogram[FeatureSet::total_slot];
    for (int slot = features.first_slot[f]; slot < features.first_slot[f + 1]; ++slot)
      rest -= histogram[slot];
    histogram[features.first_slot[f] + usual] = rest;
  }
  return histogram;
}

std::vector<Derivatives> TreeGrower::sums_by_bin(ScoreDerivatives derivatives, Random& random) {
  const Range sample = draw_sample(derivatives, random);
  spare_histograms_.push_back(measure(people_->binning().all, sample));
  std::vector<Derivatives> sums;
  sums.reserve(spare_histograms_.back().size());
  for (const DerivativePair pair : spare_histograms_.back())
    sums.push_back({slope_in(pair) / scale_, curvature_in(pair) / scale_});
  return sums;
}

const FeatureSet& TreeGrower::draw_features(const FeatureSet& features, Random& random) {
  const Index all = std::ssize(shuffled_), count = std::min(settings_.features_per_split, all);
  if (count == 0 || count == all) return features;
  for (Index n = 0; n < count; ++n) std::swap(shuffled_[n], shuffled_[n + random.below(all - n)]);
  std::sort(shuffled_.begin(), shuffled_.begin() + count);
  drawn_.assign(std::span(shuffled_).first(count), people_->binning().features);
  return drawn_;
}

Index TreeGrower::partition(Range sample, const BinSplit& split) {
  people_->find_bins(split.feature, std::span(sample_).subspan(sample.begin, sample.size()),
                     &bins_[sample.begin]);
  Index left = sample.begin, right = 0;
  for (Index n = sample.begin; n < sample.end; ++n) {
    const int person = sample_[n];
    const DerivativePair pair = pairs_[n];
    const Index goes_right = split.right[bins_[n]] ? 1 : 0;
    sample_[left] = spare_sample_[right] = person;
    pairs_[left] = spare_pairs_[right] = pair;
    left += 1 - goes_right;
    right += goes_right;
  }
  std::copy_n(spare_sample_.begin(), right, sample_.begin() + left);
  std::copy_n(spare_pairs_.begin(), right, pairs_.begin() + left);
  return left;
}

GrownTree TreeGrower::grow(ScoreDerivatives derivatives, const FeatureSet& features, Random& random) {
  const Range sample = draw_sample(derivatives, random);
  const SplitSearch search{people_->binning(), settings_.ridge * scale_,
                           std::max(1.0, settings_.min_child_weight * scale_),
                           (settings_.min_gain + 1e-6) * scale_, settings_.split_noise * std::sqrt(scale_)};
  const bool draws = settings_.features_per_split > 0;
  if (draws) shuffled_ = features.features;
  gains_.assign(draws ? 0 : features.features.size(), 0);

  std::vector<Candidate> heap;
  const auto search_leaf = [&](int leaf, int depth, Range part, const FeatureSet& tried,
                               std::vector<DerivativePair> histogram) {
    const FoundSplit found = search.best_in(tried, histogram, gains_, random.bits());
    if (found.split.feature < 0) return spare_histograms_.push_back(std::move(histogram));
    // Without a limit on the leaves any order gives the same tree, and depth first keeps the fewest
    // histograms.
    heap.push_back(
        {settings_.leaves > 0 ? found.gain : depth, leaf, depth, part, found, std::move(histogram)});
    // Ties are broken by the leaf, since heaps differ between standard libraries.
    std::ranges::push_heap(heap, {}, [](const Candidate& c) { return std::pair(c.priority, c.leaf); });
  };
  const auto step_of = [&](DerivativePair sum) {
    return static_cast<float>(-slope_in(sum) / std::max(1.0, curvature_in(sum) + search.ridge));
  };

  GrownTree tree;
  const FeatureSet& at_root = draw_features(features, random);
  std::vector<DerivativePair> root = measure(at_root, sample);
  tree.values.push_back(step_of(root[FeatureSet::total_slot]));
  search_leaf(0, 0, sample, at_root, std::move(root));
  // A tree whose leaves take their values from everyone must be able to give each person a Leaf.
  const Index most_leaves = settings_.sample_use == SampleUse::splits ? std::numeric_limits<Leaf>::max()
                                                                      : std::numeric_limits<int>::max();
  const Index leaves = settings_.leaves > 0 ? std::min<Index>(settings_.leaves, most_leaves) : most_leaves;
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, {}, [](const Candidate& c) { return std::pair(c.priority, c.leaf); });
    Candidate parent = std::move(heap.back());
    heap.pop_back();
    const FoundSplit& found = parent.found;
    const std::array<int, 2> sides{parent.leaf, static_cast<int>(tree.values.size())};
    if (std::ssize(tree.values) < leaves) {
      tree.splits.push_back({parent.leaf, found.split, static_cast<float>(found.gain / scale_),
                             static_cast<float>(curvature_in(found.sums[0] + found.sums[1]) / scale_)});
      tree.values[parent.leaf] = step_of(found.sums[0]);
      tree.values.push_back(step_of(found.sums[1]));
    }
    const auto can_split = [&](int side) {
      return curvature_in(found.sums[side]) >= 2 * search.least_curvature;
    };
    if (std::ssize(tree.values) == leaves || parent.depth + 1 == settings_.depth ||
        !(can_split(0) || can_split(1))) {
      spare_histograms_.push_back(std::move(parent.histogram));
      continue;
    }

    const Index middle = partition(parent.sample, found.split);
    const std::array<Range, 2> parts{{{parent.sample.begin, middle}, {middle, parent.sample.end}}};
    if (draws) {
      spare_histograms_.push_back(std::move(parent.histogram));
      for (const int side : {0, 1}) {
        if (!can_split(side)) continue;
        const FeatureSet& tried = draw_features(features, random);
        search_leaf(sides[side], parent.depth + 1, parts[side], tried, measure(tried, parts[side]));
      }
      continue;
    }
    // Only the lighter side is measured. The other is what that leaves of the parent.
    const int light = curvature_in(found.sums[1]) < curvature_in(found.sums[0]) ? 1 : 0;
    std::vector<DerivativePair> measured = measure(features, parts[light]);
    as_array(parent.histogram.data(), features.slots()) -= as_array(measured.data(), features.slots());
    search_leaf(sides[light], parent.depth + 1, parts[light], features, std::move(measured));
    search_leaf(sides[1 - light], parent.depth + 1, parts[1 - light], features, std::move(parent.histogram));
  }
  return tree;
}

}  // namespace pansurv
