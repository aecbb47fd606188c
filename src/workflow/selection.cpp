#include "workflow/selection.hpp"

#include <cmath>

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

}  // namespace pansurv
