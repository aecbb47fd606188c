#include "features/split_terms.hpp"

#include <algorithm>
#include <cmath>

#include "features/encoder.hpp"

namespace pansurv {
namespace {

/// The sparse terms that one column gives.
struct TermsOfColumn {
  int of_number = -1;
  std::vector<std::pair<double, int>> of_levels;  ///< by ascending level; a gap's level is infinite
};

}  // namespace

const Matrix<double>& WholeTerms::of(const SplitTerms& terms) {
  const TermLayout& layout = *terms.layout;
  if (layout.sparse.empty()) return terms.dense;
  if (whole_.rows() != terms.people()) {
    whole_.resize(terms.people(), layout.terms());
    for (Index i = 0; i < whole_.rows(); ++i) {
      for (std::size_t s = 0; s < layout.sparse.size(); ++s) whole_(i, layout.sparse[s]) = layout.usual[s];
    }
    written_.first.assign(terms.people() + 1, 0);
  }
  for (Index i = 0; i < whole_.rows(); ++i) {
    for (Index d = 0; d < terms.dense.cols(); ++d) whole_(i, layout.dense[d]) = terms.dense(i, d);
    for (const auto& cell : written_.row(i)) whole_(i, layout.sparse[cell.place]) = layout.usual[cell.place];
    for (const auto& cell : terms.sparse.row(i)) whole_(i, layout.sparse[cell.place]) = cell.value;
  }
  written_ = terms.sparse;
  return whole_;
}

void Encoder::lay_out() {
  const bool any = !gaps_ && std::ranges::count(is_sparse_, 1) >= TermLayout::fewest_sparse;
  TermLayout layout;
  for (Index t = 0; t < terms(); ++t) {
    const bool is_sparse = any && is_sparse_[t] != 0;
    (is_sparse ? layout.sparse : layout.dense).push_back(t);
    if (is_sparse) layout.usual.push_back(standardised(t, 0));
  }
  layout_ = std::make_shared<const TermLayout>(std::move(layout));
}

double Encoder::standardised(Index term, double raw) const {
  const double filled = std::isnan(raw) ? fills_[term] : raw;
  const double indicator = filled == levels_[term] ? 1 : 0;
  const double scale = deviations_[term] > 0 ? 1 / deviations_[term] : 0;
  return ((std::isnan(levels_[term]) ? filled : indicator) - means_[term]) * scale;
}

void Encoder::encode_split(std::span<const Index> rows,
                           const std::function<void(Range, const SplitTerms&)>& use) const {
  SplitTerms found{layout_.get(), {}, {}};
  if (layout_->sparse.empty()) {
    return encode(rows, [&](Range block, const Matrix<double>& terms) {
      found.dense = terms;
      found.sparse.first.assign(block.size() + 1, 0);
      use(block, found);
    });
  }
  std::vector<Index> columns(term_columns_.begin(), term_columns_.end());
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  const auto place_of = [&](Index term) {
    return std::ranges::lower_bound(columns, term_columns_[term]) - columns.begin();
  };
  std::vector<TermsOfColumn> sparse_terms(columns.size());
  for (int s = 0; s < std::ssize(layout_->sparse); ++s) {
    const Index term = layout_->sparse[s];
    TermsOfColumn& of_column = sparse_terms[place_of(term)];
    if (std::isnan(levels_[term])) {
      of_column.of_number = s;
    } else {
      of_column.of_levels.emplace_back(levels_[term], s);
    }
  }
  // A column that gives a dense term is read whole, however it is stored.
  std::vector<bool> gives_dense(columns.size());
  for (const Index term : layout_->dense) gives_dense[place_of(term)] = true;
  const SplitColumns split(*features_, columns, gives_dense);
  std::vector<Index> dense_places, scanned;
  for (const Index term : layout_->dense)
    dense_places.push_back(std::ranges::lower_bound(split.dense, place_of(term)) - split.dense.begin());
  for (Index d = 0; d < std::ssize(split.dense); ++d) {
    const TermsOfColumn& of_column = sparse_terms[split.dense[d]];
    if (of_column.of_number >= 0 || !of_column.of_levels.empty()) scanned.push_back(d);
  }

  const auto add_cells = [&](const TermsOfColumn& of_column, double raw) {
    const auto add = [&](int s) {
      const double value = standardised(layout_->sparse[s], raw);
      if (value != layout_->usual[s]) found.sparse.cells.push_back({s, value});
    };
    if (of_column.of_number >= 0) add(of_column.of_number);
    if (std::isnan(raw)) {
      for (const auto& level : of_column.of_levels) add(level.second);
      return;
    }
    const auto level = std::ranges::lower_bound(of_column.of_levels, std::pair(raw, 0));
    if (level != of_column.of_levels.end()) add(level->second);
  };
  split.read(rows, [&](Range block, const Matrix<double>& whole, const SparseCells& nonzeros) {
    found.dense.resize(block.size(), std::ssize(dense_places));
    found.sparse.clear();
    for (Index i = 0; i < block.size(); ++i) {
      for (Index d = 0; d < found.dense.cols(); ++d)
        found.dense(i, d) = standardised(layout_->dense[d], whole(i, dense_places[d]));
      for (const Index d : scanned) {
        if (whole(i, d) != 0) add_cells(sparse_terms[split.dense[d]], whole(i, d));
      }
      for (const auto& cell : nonzeros.row(i)) add_cells(sparse_terms[split.sparse[cell.place]], cell.value);
      found.sparse.end_row();
    }
    use(block, found);
  });
}

}  // namespace pansurv
