#pragma once

#include <span>

#include "cohort/sparse_cells.hpp"
#include "core/arrays.hpp"

namespace pansurv {

/// This rank's people's values of features in which nearly everyone has the usual one, as in a history of
/// diagnoses. Only the steps away from the usual values are kept, and products cost only those.
///
/// A width is a multiple of 16, and weights and sums are [size() + 1, width]. Their last row is for what
/// everyone has in common.
class SparseTerms {
 public:
  struct Cell {
    int place;  ///< in features()
    float step;
  };

  SparseTerms() = default;
  /// `features` ascend.
  SparseTerms(std::vector<Index> features, std::vector<double> usual)
      : features_(std::move(features)), usual_(std::move(usual)) {}
  /// Takes the next people's unusual values.
  void append(const SparseCells& values);

  Index size() const { return std::ssize(features_); }
  bool empty() const { return features_.empty(); }
  const std::vector<Index>& features() const { return features_; }
  const std::vector<double>& usual() const { return usual_; }
  /// Of a feature in features(), or -1.
  int place_of(Index feature) const;
  std::span<const Cell> row(Index person) const {
    return {cells_.data() + first_[person], cells_.data() + first_[person + 1]};
  }
  std::span<const Cell> cells() const { return cells_; }

  /// A lane for each of the given rows of `coefficients`.
  Matrix<float> weights_of(const Matrix<double>& coefficients, std::span<const Index> rows,
                           Index width) const;
  /// `scores` is [people, width].
  void add_scores(Range people, const Matrix<float>& weights, float* scores) const;

  /// The sums over people of each feature's steps, or of their squares, times the values in some lanes.
  class Sums {
   public:
    enum class Of { steps, squares };

    Sums(const SparseTerms& terms, Index width, Of what = Of::steps);
    /// `values` is [people, width].
    void add(Range people, const float* values);
    const Matrix<double>& total();
    /// Fills the features' places in the given rows of `gradient`, with the usual values counted in.
    void store(std::span<const Index> rows, Matrix<double>& gradient);

   private:
    const SparseTerms* terms_;
    Of what_;
    Matrix<float> recent_;
    Index recent_people_ = 0;
    Matrix<double> total_;
  };

 private:
  std::vector<Index> features_;
  std::vector<double> usual_;
  std::vector<Index> first_{0};
  std::vector<Cell> cells_;
};

}  // namespace pansurv
