#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace pansurv {

/// The cells of a table that do not hold their column's usual value, row by row.
struct SparseCells {
  struct Cell {
    int place;  ///< the column; places ascend within a row
    double value;
  };

  std::vector<Index> first{0};  ///< where each row starts in `cells`, and where the last one ends
  std::vector<Cell> cells;

  Index rows() const { return std::ssize(first) - 1; }
  std::span<const Cell> row(Index i) const { return {cells.data() + first[i], cells.data() + first[i + 1]}; }

  /// Makes a row of the cells that were added since the last one, in any order.
  void end_row() {
    const auto begin = cells.begin() + first.back();
    const auto by_place = [](const Cell& a, const Cell& b) { return a.place < b.place; };
    if (!std::is_sorted(begin, cells.end(), by_place)) std::sort(begin, cells.end(), by_place);
    first.push_back(std::ssize(cells));
  }
  void clear() {
    first.assign(1, 0);
    cells.clear();
  }
};

}  // namespace pansurv
