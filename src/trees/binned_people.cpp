#include "trees/binned_people.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/memory.hpp"
#include "trees/tree_ensemble.hpp"

namespace pansurv {
namespace {

/// Where a feature's bins are, from the start of a person's, and where its slots start in a histogram.
struct BinColumn {
  Index offset;
  Index first_slot;
};

/// The innermost loop of all trees. Person i's bins start at bins + i * stride, and `ahead` bytes from the
/// first column on are fetched early.
void add_to_columns(std::span<const BinColumn> columns, const std::uint8_t* bins, Index stride, Index ahead,
                    std::span<const int> people, const DerivativePair* pairs, DerivativePair* histogram) {
  constexpr Index together = 4, distance = 12;
  const Index count = std::ssize(people);
  Index n = 0;
  for (; n + together <= count; n += together) {
    std::array<const std::uint8_t*, together> rows{};
    std::array<DerivativePair, together> own{};
    for (Index r = 0; r < together; ++r) {
      rows[r] = bins + people[n + r] * stride;
      own[r] = pairs[n + r];
      if (ahead > 0)
        prefetch(bins + people[std::min(n + r + distance, count - 1)] * stride + columns[0].offset, ahead);
    }
    for (const BinColumn column : columns) {
      DerivativePair* slots = histogram + column.first_slot;
#pragma GCC unroll 4
      for (Index r = 0; r < together; ++r) slots[rows[r][column.offset]] += own[r];
    }
  }
  for (; n < count; ++n) {
    for (const BinColumn column : columns)
      histogram[column.first_slot + bins[people[n] * stride + column.offset]] += pairs[n];
  }
}

/// Slots outside a set are spread over several spare ones, so that additions need not wait for each other.
int spare_slot(int slot) { return slot % FeatureSet::total_slot; }

}  // namespace

BinnedPeople::BinnedPeople(const Binning& binning, Index people)
    : binning_(&binning), unusual_(binning.sparse.size()), marks_(people) {
  allocate_large(by_person_, people, std::ssize(binning.dense));
  allocate_large(by_feature_, std::ssize(binning.dense), people);
  for (int slot = 0; slot < binning.all.slots(); ++slot) slots_in_set_.push_back(spare_slot(slot));
}

void BinnedPeople::append(const Matrix<double>& values, std::span<const Index> features,
                          const SparseCells& cells, std::span<const Index> sparse_features) {
  const Index first = std::ssize(first_sparse_) - 1, count = values.rows();
  std::vector<Index> dense, sparse;
  for (Index c = 0; c < values.cols(); ++c)
    (binning_->features[features[c]].is_sparse() ? sparse : dense).push_back(c);
#pragma omp parallel
  {
    std::vector<float> column(round_up(count, 64));
    std::vector<std::uint8_t> bins(column.size());
#pragma omp for schedule(static)
    for (const Index c : dense) {
      for (Index i = 0; i < count; ++i) column[i] = as_tree_value(values(i, c));
      std::fill(column.begin() + count, column.end(), 0.0F);
      binning_->features[features[c]].find_bins(column, bins.data());
      const Index place = binning_->places[features[c]];
      std::copy_n(bins.begin(), count, &by_feature_(place, first));
      for (Index i = 0; i < count; ++i) by_person_(first + i, place) = bins[i];
    }
  }
  for (Index i = 0; i < count; ++i) {
    const auto take = [&](Index j, float value) {
      const FeatureBins& bins = binning_->features[j];
      if (value == bins.usual_value) return;
      const int bin = bins.bin_of(value);
      if (bin == bins.usual_bin) return;
      sparse_slots_.push_back(binning_->all.first_slot[j] + bin);
      unusual_[binning_->places[j]].push_back({static_cast<int>(first + i), static_cast<std::uint8_t>(bin)});
    };
    for (const Index c : sparse) take(features[c], as_tree_value(values(i, c)));
    if (!sparse_features.empty()) {
      for (const SparseCells::Cell& cell : cells.row(i))
        take(sparse_features[cell.place], as_tree_value(cell.value));
    }
    first_sparse_.push_back(std::ssize(sparse_slots_));
  }
}

void BinnedPeople::divide(const BinSplit& split, Leaf from, Leaf to, std::span<Leaf> leaves) const {
  const FeatureBins& bins = binning_->features[split.feature];
  const Index place = binning_->places[split.feature], count = people();
  Leaf* __restrict leaf = leaves.data();
  if (bins.is_sparse()) {
    const Leaf usual = split.right[bins.usual_bin] ? to : from;
    if (usual == to) {
#pragma omp simd
      for (Index i = 0; i < count; ++i) leaf[i] = leaf[i] == from ? to : leaf[i];
    }
    for (const Unusual& other : unusual_[place]) {
      const Leaf side = split.right[other.bin] ? to : from;
      leaf[other.person] = leaf[other.person] == usual ? side : leaf[other.person];
    }
    return;
  }
  const std::uint8_t* __restrict bin = by_feature_.data() + place * count;
  if (bins.is_category()) {
    std::array<Leaf, FeatureBins::most> steps{};
    for (int b = 0; b < bins.count; ++b) steps[b] = split.right[b] ? to - from : 0;
    for (Index i = 0; i < count; ++i) leaf[i] += steps[bin[i]] * (leaf[i] == from ? 1 : 0);
    return;
  }
  // Taking 1 away turns the missing values' bin into the highest.
  const std::uint8_t shift = split.right[0] ? 1 : 0;
  const auto last_left = static_cast<std::uint8_t>(split.first_right - 1 - shift);
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    const bool right = static_cast<std::uint8_t>(bin[i] - shift) > last_left, here = leaf[i] == from;
    leaf[i] = right && here ? to : leaf[i];
  }
}

void BinnedPeople::find_bins(int feature, std::span<const int> people, std::uint8_t* bins) const {
  const FeatureBins& of_feature = binning_->features[feature];
  if (!of_feature.is_sparse()) {
    const std::uint8_t* column = by_feature_.data() + binning_->places[feature] * by_feature_.cols();
    for (const int person : people) *bins++ = column[person];
    return;
  }
  const std::vector<Unusual>& others = unusual_[binning_->places[feature]];
  const auto usual = static_cast<std::uint8_t>(of_feature.usual_bin);
  // A search for one person costs about as much as marking this many.
  constexpr std::size_t search_cost = 32;
  if (others.size() > search_cost * people.size()) {
    for (const int person : people) {
      const auto found = std::ranges::lower_bound(others, person, {}, &Unusual::person);
      *bins++ = found != others.end() && found->person == person ? found->bin : usual;
    }
    return;
  }
  std::uint8_t* marks = marks_.data();
  for (const Unusual& other : others) marks[other.person] = other.bin ^ usual;
  for (const int person : people) *bins++ = marks[person] ^ usual;
  for (const Unusual& other : others) marks[other.person] = 0;
}

void BinnedPeople::measure(const FeatureSet& set, std::span<const int> people, const DerivativePair* pairs,
                           std::vector<DerivativePair>& histogram) const {
  histogram.assign(set.slots(), 0);
  histogram[FeatureSet::total_slot] = std::accumulate(pairs, pairs + people.size(), DerivativePair{0});
  add_dense(set, people, pairs, histogram.data());
  if (!sparse_slots_.empty()) add_sparse(set, people, pairs, histogram.data());
}

void BinnedPeople::add_dense(const FeatureSet& set, std::span<const int> people, const DerivativePair* pairs,
                             DerivativePair* histogram) const {
  std::vector<BinColumn> columns;
  columns.reserve(set.features.size());
  for (std::size_t f = 0; f < set.features.size(); ++f) {
    if (!binning_->features[set.features[f]].is_sparse())
      columns.push_back({binning_->places[set.features[f]], set.first_slot[f]});
  }
  // The layout that is read is the one in which these people and features lie on fewer cache lines.
  const Index count = std::ssize(people), wanted = std::ssize(columns), stride = by_person_.cols();
  const bool by_person = count * (stride / 64 + 1) < wanted * std::min(count, by_feature_.cols() / 64 + 1);
  if (!by_person) {
    for (BinColumn& column : columns) column.offset *= by_feature_.cols();
  }
  // A part's slots stay in the first-level cache, and few enough columns are read at once to be foreseen.
  const Index parts = divide_up(wanted, by_person ? 128 : 8);
  const auto add_part = [&](Index part) {
    const Range range = even_share(wanted, part, parts);
    const auto some = std::span(columns).subspan(range.begin, range.size());
    if (by_person) {
      const Index ahead = some.back().offset - some.front().offset + 64;
      add_to_columns(some, by_person_.data(), stride, ahead, people, pairs, histogram);
    } else {
      add_to_columns(some, by_feature_.data(), 1, 0, people, pairs, histogram);
    }
  };
  if (count * wanted < 100'000) {
    for (Index part = 0; part < parts; ++part) add_part(part);
    return;
  }
#pragma omp parallel for schedule(static)
  for (Index part = 0; part < parts; ++part) add_part(part);
}

void BinnedPeople::add_sparse(const FeatureSet& set, std::span<const int> people, const DerivativePair* pairs,
                              DerivativePair* histogram) const {
  const auto point_slots = [&](bool into_set) {
    for (std::size_t f = 0; f < set.features.size(); ++f) {
      const int first = binning_->all.first_slot[set.features[f]];
      for (int bin = 0; bin < set.first_slot[f + 1] - set.first_slot[f]; ++bin)
        slots_in_set_[first + bin] = into_set ? set.first_slot[f] + bin : spare_slot(first + bin);
    }
  };
  point_slots(true);
  const Index count = std::ssize(people);
  for (Index n = 0; n < count; ++n) {
    __builtin_prefetch(&first_sparse_[people[std::min(n + 16, count - 1)]]);
    prefetch(sparse_slots_.data() + first_sparse_[people[std::min(n + 8, count - 1)]], 128);
    // Spare slots may overflow, which is defined for unsigned numbers.
    const auto pair = static_cast<std::uint64_t>(pairs[n]);
    for (const int slot : sparse_slots_of(people[n])) {
      DerivativePair& sum = histogram[slots_in_set_[slot]];
      sum = static_cast<DerivativePair>(static_cast<std::uint64_t>(sum) + pair);
    }
  }
  std::fill_n(histogram, FeatureSet::total_slot, 0);
  point_slots(false);
}

}  // namespace pansurv
