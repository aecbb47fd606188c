#include "workflow/selection.hpp"

#include <cmath>
#include <unordered_map>

namespace pansurv {

Rows rows_meeting(const Communicator& comm, const Cohort& cohort, Rows rows,
                  const std::vector<Condition>& conditions, const std::string& where) {
  for (const Condition& condition : conditions) {
    const Index index = cohort.outline().column_named(condition.column, where);
    const Column& column = cohort.columns()[index];
    if (!column.categorical && std::isnan(condition.number)) {
      bad_input("{}: column '{}' holds numbers, and '{}' is not one", where, column.name, condition.text);
    }
    std::vector<bool> level_holds;
    for (const std::string& level : column.levels) level_holds.push_back(condition.holds(level));
    const std::vector<double> values = cohort.whole_column(comm, index);
    std::erase_if(rows, [&](Index row) {
      const double value = values[row];
      return std::isnan(value) ||
             !(column.categorical ? level_holds[static_cast<std::size_t>(value)] : condition.holds(value));
    });
  }
  return rows;
}

std::vector<Index> outcomes_named(const Cohort& cohort, const std::vector<std::string>& names) {
  std::unordered_map<std::string, Index> number_of;
  for (const Outcome& outcome : cohort.outcomes())
    number_of.emplace(outcome.name, &outcome - cohort.outcomes().data());
  std::vector<Index> numbers;
  numbers.reserve(names.size());
  for (const std::string& name : names) numbers.push_back(number_of.contains(name) ? number_of[name] : -1);
  return numbers;
}

std::string cell_text(const Column& column, double value) {
  if (std::isnan(value)) return "";
  return column.categorical ? column.levels.at(static_cast<std::size_t>(value)) : fmt::format("{}", value);
}

}  // namespace pansurv
