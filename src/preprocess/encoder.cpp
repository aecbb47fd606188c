#include "preprocess/encoder.hpp"

#include <cmath>
#include <unordered_map>

#include "core/text.hpp"
#include "core/timing.hpp"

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
    : source_(&source),
      names_(state.get<std::string>("terms/name")),
      term_columns_(state.get<int>("terms/column")),
      fills_(state.get<double>("terms/fill")),
      levels_(state.get<double>("terms/level")),
      means_(state.get<double>("terms/mean")),
      deviations_(state.get<double>("terms/deviation")) {
  bind(state);
  unseen_levels_.resize(columns_.size());
}

void Encoder::bind(const Archive& state) {
  const std::vector<Column>& available = source_->columns();
  std::unordered_map<std::string, Index> column_named;
  for (Index j = 0; j < std::ssize(available); ++j) column_named.emplace(available[j].name, j);
  const CohortOutline outline{0, available, {}};

  const auto& first_level = state.get<Index>("columns/first_level");
  for (const std::string& name : state.get<std::string>("columns/name")) {
    const Index position = std::ssize(columns_);
    const auto found = column_named.find(name);
    columns_.push_back(found != column_named.end() ? found->second
                                                   : outline.column_named(name, "a model's feature"));
    const Column& column = available[columns_.back()];
    const bool categorical = state.get<std::uint8_t>("columns/categorical")[position] != 0;
    if (categorical != column.categorical) {
      bad_input("column '{}' held {} when the model was fitted, but not here; {}", name,
                categorical ? "categories" : "numbers",
                categorical ? "list it under `categorical`" : "give it as numbers");
    }
    if (!categorical) continue;
    std::unordered_map<std::string, double> number_of;
    for (Index level = first_level[position]; level < first_level[position + 1]; ++level) {
      number_of.emplace(state.get<std::string>("columns/levels")[level], level - first_level[position]);
    }
    std::vector<double> numbers;
    for (const std::string& level : column.levels) {
      numbers.push_back(number_of.contains(level) ? number_of[level] : not_a_number);
    }
    level_numbers_.emplace_back(position, std::move(numbers));
  }
}

void Encoder::renumber_levels(Matrix<double>& raw) const {
  for (const auto& [position, numbers] : level_numbers_) {
    for (double& value : raw.col(position)) {
      if (std::isnan(value)) continue;
      value = numbers[static_cast<std::size_t>(value)];
      if (std::isnan(value)) ++unseen_levels_[position];
    }
  }
}

void Encoder::encode(std::span<const Index> rows,
                     const std::function<void(Range, const Matrix<double>&)>& use) const {
  const Index count = terms();
  std::vector<double> scales(count);
  for (Index j = 0; j < count; ++j) scales[j] = deviations_[j] > 0 ? 1 / deviations_[j] : 0;
  // The leading terms are usually the columns themselves, and need no gathering.
  Index in_place = 0;
  while (in_place < count && term_columns_[in_place] == in_place) ++in_place;

  Matrix<double> encoded;
  read_in_blocks(*source_, rows, columns_, [&](Range block, Matrix<double>& raw) {
    renumber_levels(raw);
    encoded.resize(block.size(), count);
#pragma omp parallel for schedule(static)
    for (Index i = 0; i < block.size(); ++i) {
      double* term = encoded.row(i).data();
      std::copy_n(raw.row(i).data(), in_place, term);
      for (Index j = in_place; j < count; ++j) term[j] = raw(i, term_columns_[j]);
#pragma omp simd
      for (Index j = 0; j < count; ++j) {
        const double fill = fills_[j];
        const double filled = std::isnan(term[j]) ? fill : term[j];
        const double indicator = filled == levels_[j] ? 1 : 0;
        term[j] = ((std::isnan(levels_[j]) ? filled : indicator) - means_[j]) * scales[j];
      }
    }
    use(block, encoded);
  });
}

}  // namespace pansurv
