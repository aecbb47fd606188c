#include "features/encoder.hpp"

#include <cmath>

#include "core/timing.hpp"
#include "features/bound_columns.hpp"
#include "features/formula.hpp"
#include "features/moving_terms.hpp"
#include "features/reopened_gaps.hpp"
#include "features/transforms/transformed_columns.hpp"
#include "stats/normal_model.hpp"

namespace pansurv {

void read_in_blocks(const ColumnSource& source, std::span<const Index> rows, std::span<const Index> columns,
                    const std::function<void(Range, Matrix<double>&)>& use) {
  const Timed timed(Activity::preprocessing);
  Matrix<double> raw;
  for_blocks(std::ssize(rows), std::max<Index>(64, (1 << 17) / (std::ssize(columns) + 1)), [&](Range block) {
    raw.resize(block.size(), std::ssize(columns));
    source.read_columns(rows.subspan(block.begin, block.size()), columns, raw.data());
    use(block, raw);
  });
}

Rows complete_rows(const ColumnSource& source, std::span<const Index> rows, std::span<const Index> columns) {
  Rows complete;
  read_in_blocks(source, rows, columns, [&](Range block, const Matrix<double>& raw) {
    for (Index i = 0; i < block.size(); ++i) {
      if (!raw.row(i).hasNaN()) complete.push_back(rows[block.begin + i]);
    }
  });
  return complete;
}

Encoder::Encoder(const Archive& state, const ColumnSource& source)
    : names_(state.get<std::string>("terms/name")),
      term_columns_(state.get<int>("terms/column")),
      fills_(state.get<double>("terms/fill")),
      levels_(state.get<double>("terms/level")),
      means_(state.get<double>("terms/mean")),
      deviations_(state.get<double>("terms/deviation")),
      origins_(term_origins(state)) {
  std::vector<Column> raw = columns_in(state.under("columns"));
  if (!state.has("groups/name")) {
    bound_ = std::make_shared<BoundColumns>(std::move(raw), source);
    columns_ = bound_->places();
  } else {
    transformed_ = std::make_shared<TransformedColumns>(state, source);
    bound_ = std::make_shared<BoundColumns>(columns_in(state.under("derived")), *transformed_);
    raw.resize(state.scalar<Index>("columns/features"));
    columns_ = BoundColumns(std::move(raw), source).places();
  }
  plain_ = bound_;
  if (state.has("gaps/marker"))
    plain_ = std::make_shared<ReopenedGaps>(*bound_, state.get<Index>("gaps/marker"));
  features_ = plain_;
  if (state.has("formula/fill"))
    features_ = std::make_shared<FormulaColumns>(state.under("formula"), *plain_, state.has("gaps/mean"));
  if (MovingTerms::are_in(state)) features_ = std::make_shared<MovingColumns>(state, features_, source);
  if (state.has("gaps/precision")) {
    gaps_ = std::make_shared<NormalModel>(Vector<double>::Map(state.get<double>("gaps/mean").data(), terms()),
                                          state.matrix<Matrix<double>>("gaps/precision"));
  }
  is_sparse_.resize(terms());
  if (!state.has("terms/sparse")) {
    for (Index t = 0; t < terms(); ++t)
      is_sparse_[t] = std::isnan(levels_[t]) && features_->is_sparse(term_columns_[t]) ? 1 : 0;
  } else if (!MovingTerms::are_in(state)) {
    is_sparse_ = state.get<std::uint8_t>("terms/sparse");
    is_sparse_.resize(terms());
  }
  lay_out();
}

Encoder Encoder::with_terms(std::span<const Index> terms) const {
  Encoder narrow = *this;
  if (const MovingColumns* moving = MovingColumns::of(*this)) narrow.features_ = moving->unmoved();
  const auto keep = [&](auto& values) {
    for (std::size_t t = 0; t < terms.size(); ++t) std::swap(values[t], values[terms[t]]);
    values.resize(std::max<std::size_t>(1, terms.size()));
  };
  if (gaps_ && !whole_) {
    narrow.whole_ = std::make_shared<Encoder>(*this);
    narrow.places_in_whole_ = places_in({0, this->terms()});
  }
  if (gaps_) keep(narrow.places_in_whole_);
  keep(narrow.names_);
  keep(narrow.origins_);
  keep(narrow.is_sparse_);
  keep(narrow.term_columns_);
  for (auto* values : {&narrow.fills_, &narrow.levels_, &narrow.means_, &narrow.deviations_}) keep(*values);
  if (terms.empty()) narrow.deviations_ = {0};
  narrow.lay_out();
  return narrow;
}

const Column& Encoder::column_of(Index term) const { return features_->columns()[term_columns_[term]]; }

std::vector<Index> Encoder::unseen_levels() const {
  std::vector<Index> cells = transformed_ ? transformed_->unseen_levels() : std::vector<Index>();
  cells.insert(cells.end(), bound_->unseen_levels().begin(), bound_->unseen_levels().end());
  return cells;
}

std::vector<std::string> Encoder::features_with_unseen_levels() const {
  std::vector<std::string> names;
  for (std::size_t j = 0; j < bound_->columns().size(); ++j) {
    if (bound_->unseen_levels()[j] > 0) names.push_back(bound_->columns()[j].name);
  }
  return names;
}

void Encoder::encode_plainly(std::span<const Index> rows, bool keeps_gaps,
                             const std::function<void(Range, Matrix<double>&)>& use) const {
  const Index count = terms();
  std::vector<double> scales(count);
  for (Index j = 0; j < count; ++j) scales[j] = deviations_[j] > 0 ? 1 / deviations_[j] : 0;
  std::vector<Index> read;
  std::vector<Index> places;
  std::vector<Index> place_of_column(features_->columns().size(), -1);
  for (const int column : term_columns_) {
    if (place_of_column[column] < 0) {
      place_of_column[column] = std::ssize(read);
      read.push_back(column);
    }
    places.push_back(place_of_column[column]);
  }
  // The leading terms are usually the columns themselves, and need no gathering.
  Index in_place = 0;
  while (in_place < count && places[in_place] == in_place) ++in_place;

  Matrix<double> encoded;
  read_in_blocks(*features_, rows, read, [&](Range block, const Matrix<double>& raw) {
    encoded.resize(block.size(), count);
#pragma omp parallel for schedule(static)
    for (Index i = 0; i < block.size(); ++i) {
      double* term = encoded.row(i).data();
      std::copy_n(raw.row(i).data(), in_place, term);
      for (Index j = in_place; j < count; ++j) term[j] = raw(i, places[j]);
#pragma omp simd
      for (Index j = 0; j < count; ++j) {
        const double fill = fills_[j];
        const double filled = std::isnan(term[j]) ? fill : term[j];
        const double indicator = filled == levels_[j] ? 1 : 0;
        term[j] = ((std::isnan(levels_[j]) ? filled : indicator) - means_[j]) * scales[j];
      }
      for (Index j = 0; keeps_gaps && j < count; ++j) {
        if (std::isnan(raw(i, places[j])) && scales[j] > 0 && !std::isinf(levels_[j])) term[j] = not_a_number;
      }
    }
    use(block, encoded);
  });
}

}  // namespace pansurv
