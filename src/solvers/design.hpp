#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/arrays.hpp"
#include "parallel/communicator.hpp"
#include "solvers/sparse_terms.hpp"
#include "survival/term_rows.hpp"

namespace pansurv {

class GpuDesign;

/// This rank's rows of the standardised features, T being float or double.
///
/// A sparse model needs only some features, so those are kept in the leading columns, where products can stop
/// early. Callers see features in their original order only.
template <class T>
class Design {
 public:
  /// With `changes`, the values are those of each person's first episode.
  explicit Design(Matrix<T> values, std::shared_ptr<const TermChanges> changes = nullptr);
  /// For floats. `dense` has the features that are not sparse, in their order.
  Design(Matrix<T> dense, SparseTerms sparse);

  Index people() const { return values_.rows(); }
  Index features() const { return values_.cols() + sparse_.size(); }
  /// Of the dense features, in the order of leading() and then of the others. All lead until lead_with is
  /// first called.
  const Matrix<T>& values() const { return values_; }
  /// Where a dense feature is in values().
  Index column_of(Index feature) const { return std::ranges::find(order_, feature) - order_.begin(); }
  /// Products always take these in.
  const SparseTerms& sparse() const { return sparse_; }
  /// Null if the features stay as they are. Products leave the changes out.
  const TermChanges* changes() const { return changes_.get(); }
  /// Of the people or their episodes. It serves until lead_with is first called, and has no sparse features.
  TermRowsOf<T> rows() const { return {values_, changes()}; }
  std::span<const Index> leading() const { return {order_.data(), order_.data() + leading_}; }
  /// Adds features to the leading ones.
  void lead_with(std::span<const Index> features);
  /// Whether the leading features make up less than half of a product's cost.
  bool leads_with_few() const { return 2 * leading_ + (sparse_.empty() ? 0 : 64) <= values_.cols(); }

  /// One person's features, in their original order.
  void copy_person(Index person, float* features) const;

  /// X'X / n over the people or episodes of all ranks, for a design without sparse features. Collective.
  Matrix<float> covariance(const Communicator& comm) const;
  /// The features' standard deviations, [subsets, features], within subsets of the people of all ranks; 0 for
  /// a constant. weight(subset, person) is 0 for someone outside. Collective.
  Matrix<double> deviations_within(const Communicator& comm, Index subsets,
                                   const std::function<double(Index, Index)>& weight) const;

  /// From now on, score() and project() multiply on the GPU in use, where that is faster: for floats, many
  /// features of which none is sparse, and a width of at most `widest`. Collective.
  void use_gpu(const Communicator& comm, Index widest);
  /// Fills `scores`, [people, width], from the given rows of `coefficients`, which are zero outside the
  /// leading features. Columns beyond those rows become zero.
  void score(const Matrix<double>& coefficients, std::span<const Index> rows, T* scores, Index width) const;
  /// The transpose of score: fills the given rows of `gradient` with this rank's sums of x * derivative.
  void project(const T* derivatives, Index width, std::span<const Index> rows, bool leading_only,
               Matrix<double>& gradient) const;

  /// Both, a block of people at a time, for a loss in which each counts alone. `to_derivatives` replaces a
  /// block's scores while its features are still in the cache. Without a `gradient` nothing is projected.
  void sweep(const Matrix<double>& coefficients, std::span<const Index> rows, Index width,
             const std::function<void(Range people, T* scores)>& to_derivatives, bool leading_only,
             Matrix<double>* gradient) const;

 private:
  struct Weights {
    Matrix<T> dense;
    Matrix<float> sparse;
  };

  Index columns_in_use() const;
  bool on_gpu(Index columns, Index width) const;
  Weights weights_of(const Matrix<double>& coefficients, std::span<const Index> rows, Index width) const;
  void score_block(Range people, const Weights& weights, T* scores) const;
  void project_blocks(const std::function<const T*(Range people)>& derivatives_of, Index width,
                      std::span<const Index> rows, bool leading_only, Matrix<double>& gradient) const;

  Matrix<T> values_;
  SparseTerms sparse_;
  std::shared_ptr<const TermChanges> changes_;
  std::vector<Index> order_;  ///< the feature in each column
  Index leading_;
  bool screened_ = false;
  std::shared_ptr<GpuDesign> gpu_;
};

}  // namespace pansurv
