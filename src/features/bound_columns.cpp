#include "features/bound_columns.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "features/rules/rule_condition.hpp"

namespace pansurv {

Archive archive_of(const std::vector<Column>& columns) {
  std::vector<std::string> names;
  std::vector<std::uint8_t> categorical;
  std::vector<std::string> levels;
  std::vector<Index> first_level{0};
  for (const Column& column : columns) {
    names.push_back(column.name);
    categorical.push_back(column.categorical ? 1 : 0);
    levels.insert(levels.end(), column.levels.begin(), column.levels.end());
    first_level.push_back(std::ssize(levels));
  }
  Archive stored;
  stored.put("name", names);
  stored.put("categorical", categorical);
  stored.put("first_level", first_level);
  stored.put("levels", levels);
  return stored;
}

std::vector<Column> columns_in(const Archive& stored) {
  const auto& names = stored.get<std::string>("name");
  const auto& categorical = stored.get<std::uint8_t>("categorical");
  const auto& first_level = stored.get<Index>("first_level");
  const auto& levels = stored.get<std::string>("levels");
  std::vector<Column> columns(names.size());
  for (std::size_t j = 0; j < names.size(); ++j) {
    columns[j].name = names[j];
    columns[j].categorical = categorical[j] != 0;
    columns[j].levels.assign(levels.begin() + first_level[j], levels.begin() + first_level[j + 1]);
  }
  return columns;
}

BoundColumns::BoundColumns(std::vector<Column> learnt, const ColumnSource& source)
    : source_(&source), columns_(std::move(learnt)), unseen_levels_(columns_.size()) {
  const CohortOutline outline{0, source.columns(), {}};
  std::unordered_map<std::string, Index> column_named;
  for (Index j = 0; j < std::ssize(outline.columns); ++j) column_named.emplace(outline.columns[j].name, j);

  for (Column& column : columns_) {
    auto found = column_named.find(column.name);
    // A choice that nobody here made has no column. It is 0 for whoever answered, which another choice shows.
    const bool unchosen = found == column_named.end() && !std::isnan(choice_of_name(column.name));
    if (unchosen) {
      const std::string field = field_of_name(column.name) + "#";
      found = std::ranges::find_if(column_named,
                                   [&](const auto& entry) { return entry.first.starts_with(field); });
    }
    places_.push_back(found != column_named.end() ? found->second
                                                  : outline.column_named(column.name, "a model's feature"));
    const Column& given = outline.columns[places_.back()];
    column.group = given.group;
    if (column.categorical != given.categorical) {
      bad_input("column '{}' held {} when the model was fitted, but not here; {}", column.name,
                column.categorical ? "categories" : "numbers",
                column.categorical ? "list it under `categorical`" : "give it as numbers");
    }
    std::unordered_map<std::string, double> number_of;
    for (const std::string& level : column.levels) number_of.emplace(level, number_of.size());
    std::vector<double>& numbers = level_numbers_.emplace_back(unchosen ? 2 : 0, 0.0);
    for (const std::string& level : given.levels)
      numbers.push_back(number_of.contains(level) ? number_of[level] : not_a_number);
  }
}

void BoundColumns::read_columns(std::span<const Index> rows, std::span<const Index> columns,
                                double* values) const {
  const Index width = std::ssize(columns);
  std::vector<Index> places(width);
  for (Index j = 0; j < width; ++j) places[j] = places_[columns[j]];
  source_->read_columns(rows, places, values);
  for (Index j = 0; j < width; ++j) {
    const std::vector<double>& numbers = level_numbers_[columns[j]];
    if (numbers.empty()) continue;
    for (Index i = 0; i < std::ssize(rows); ++i) {
      double& value = values[i * width + j];
      if (std::isnan(value)) continue;
      value = numbers[static_cast<std::size_t>(value)];
      if (std::isnan(value)) ++unseen_levels_[columns[j]];
    }
  }
}

SparseCells BoundColumns::read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const {
  std::vector<Index> places(columns.begin(), columns.end());
  for (Index& column : places) column = places_[column];
  return source_->read_nonzeros(rows, places);
}

std::vector<Index> every_column(const ColumnSource& source) {
  std::vector<Index> columns = places_in({0, std::ssize(source.columns())});
  return columns;
}

}  // namespace pansurv
