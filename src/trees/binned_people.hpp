#pragma once

#include <array>

#include "cohort/sparse_cells.hpp"
#include "core/arrays.hpp"
#include "trees/binning.hpp"

namespace pansurv {

/// A slope in the upper half and a curvature in the lower, as whole numbers of some unit. One addition adds
/// both, and sums are the same in any order.
using DerivativePair = std::int64_t;

/// Something for the training people, and then for the validation people.
template <class T>
using BySample = std::array<T, 2>;

/// The number of a tree's leaf.
using Leaf = std::uint16_t;

/// Some people's bins. Those of dense features are held twice, by person and by feature.
class BinnedPeople {
 public:
  /// `binning` must outlive this.
  BinnedPeople(const Binning& binning, Index people);

  /// Takes the next people. `values` has a column for each of `features`. The other features are sparse
  /// numbers, and the places of their `cells` are in `sparse_features`.
  void append(const Matrix<double>& values, std::span<const Index> features, const SparseCells& cells = {},
              std::span<const Index> sparse_features = {});
  Index people() const { return by_feature_.cols(); }
  const Binning& binning() const { return *binning_; }

  /// Of everyone in leaf `from`, those whom the split sends to the right go to leaf `to`.
  void divide(const BinSplit& split, Leaf from, Leaf to, std::span<Leaf> leaves) const;
  /// Writes the bin of each of `people`.
  void find_bins(int feature, std::span<const int> people, std::uint8_t* bins) const;
  /// Fills `histogram` with the sums of `pairs`, each of which belongs to the person in the same place of
  /// `people`. The slots of sparse features' usual bins stay empty.
  void measure(const FeatureSet& set, std::span<const int> people, const DerivativePair* pairs,
               std::vector<DerivativePair>& histogram) const;

 private:
  struct Unusual {
    int person;
    std::uint8_t bin;
  };

  void add_dense(const FeatureSet& set, std::span<const int> people, const DerivativePair* pairs,
                 DerivativePair* histogram) const;
  void add_sparse(const FeatureSet& set, std::span<const int> people, const DerivativePair* pairs,
                  DerivativePair* histogram) const;
  std::span<const int> sparse_slots_of(int person) const {
    return {sparse_slots_.data() + first_sparse_[person], sparse_slots_.data() + first_sparse_[person + 1]};
  }

  const Binning* binning_;
  Matrix<std::uint8_t> by_person_, by_feature_;
  std::vector<Index> first_sparse_{0};         ///< [people + 1] in sparse_slots_
  std::vector<int> sparse_slots_;              ///< in the set of all features
  std::vector<std::vector<Unusual>> unusual_;  ///< [sparse feature]
  /// Working space: from a slot in the set of all features to that in the set being measured.
  mutable std::vector<int> slots_in_set_;
  mutable std::vector<std::uint8_t> marks_;  ///< [people] working space, which is all zeros between calls
};

}  // namespace pansurv
