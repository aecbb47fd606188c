#pragma once

#include "cohort/sparse_cells.hpp"
#include "core/arrays.hpp"

namespace pansurv {

/// Which of an Encoder's terms are sparse: nearly everyone has the same value, as with a rare diagnosis.
/// Unless there are hundreds of those, all terms count as dense.
struct TermLayout {
  /// A term is sparse if at most one in this many people has an unusual value. Beyond that, dense products
  /// are quicker.
  static constexpr Index one_in = 16;
  /// With fewer sparse terms, a dense product costs no more than the bookkeeping.
  static constexpr Index fewest_sparse = 200;

  std::vector<Index> dense;   ///< ascending
  std::vector<Index> sparse;  ///< the other terms, ascending
  std::vector<double> usual;  ///< the usual value of each of `sparse`

  Index terms() const { return std::ssize(dense) + std::ssize(sparse); }
};

/// Some people's standardised terms, without the usual values of the sparse ones.
struct SplitTerms {
  const TermLayout* layout = nullptr;
  Matrix<double> dense;  ///< [people, layout->dense]
  SparseCells sparse;    ///< a cell's place is in layout->sparse, and its value is the term's

  Index people() const { return dense.rows(); }
};

/// Writes SplitTerms out in full. Only the cells that differ from the last call's are written.
class WholeTerms {
 public:
  /// [people, terms]. It serves until the next call, which must be for the same layout.
  const Matrix<double>& of(const SplitTerms& terms);

 private:
  Matrix<double> whole_;
  SparseCells written_;
};

}  // namespace pansurv
