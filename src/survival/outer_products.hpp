#pragma once

#include <algorithm>
#include <vector>

#include "core/arrays.hpp"
#include "core/product.hpp"

namespace pansurv {

/// Sums the outer products of rows, a cache-sized block at a time.
class OuterProducts {
 public:
  explicit OuterProducts(Index columns)
      : columns_(columns),
        rows_(Matrix<double>::Zero(std::clamp<Index>(4 * columns, 96, 256), round_up(columns, 8))),
        sum_(Matrix<double>::Zero(rows_.cols(), rows_.cols())) {}

  template <class Row>
  void add(const Row& row) {
    rows_.row(filled_++).head(columns_) = row;
    if (filled_ == rows_.rows()) flush();
  }
  Matrix<double> sum() {
    flush();
    return sum_.topLeftCorner(columns_, columns_).selfadjointView<Eigen::Lower>();
  }

 private:
  /// Only the bands on and below the diagonal are multiplied out.
  void flush() {
    for_blocks(rows_.cols(), columns_ > 256 ? 64 : 16, [&](Range band) {
      const auto block = rows_.block(0, band.begin, filled_, rows_.cols() - band.begin);
      part_.resize(block.cols() * band.size());
      multiply(factor(block).transposed(), factor(block.leftCols(band.size())), part_.data());
      sum_.block(band.begin, band.begin, block.cols(), band.size()) +=
          Matrix<double>::Map(part_.data(), block.cols(), band.size());
    });
    filled_ = 0;
  }

  Index columns_;
  Matrix<double> rows_;
  Matrix<double> sum_;
  std::vector<double> part_;
  Index filled_ = 0;
};

}  // namespace pansurv
