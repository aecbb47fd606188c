#include "import/study/field_list.hpp"

#include <set>

#include "cohort/column_answers.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "tables/read/identifiers.hpp"
#include "tables/read/table.hpp"

namespace pansurv {

void FieldList::declare(Keys& keys) {
  keys.add("fields_from", from, "A table whose column `FieldID` or `field_id` lists more fields.");
  keys.add("fields_where", where,
           "Keeps only the rows of `fields_from` that meet this condition, such as `Priority=1`.");
}

std::vector<std::string> FieldList::read(const Communicator& comm, const Section& section) const {
  const std::string place = section.where("fields_where");
  if (from.empty() && !where.empty()) bad_input("{}: this key needs `fields_from`; add it", place);
  if (from.empty()) return {};
  const std::vector<std::string> names = {"FieldID", "field_id"};
  const Table table(comm, from, {.anchors = names, .literal_quotes = true});
  const int column = table.column(names, section.where("fields_from"));
  const std::vector<Condition> conditions = parse_conditions(where, place);
  std::vector<int> tested;
  for (const std::string& name : tested_columns(conditions)) tested.push_back(table.column({name}, place));
  std::vector<std::string> fields;
  std::vector<std::set<std::string>> cells(tested.size());
  comm.agree([&] {
    table.read_all([&](const Row& row) {
      bool holds = true;
      std::vector<double> answers;
      for (const Condition& condition : conditions) {
        const std::size_t first = answers.size();
        for (const ColumnTest& test : condition.tests()) {
          const std::string& cell = *cells[answers.size()].emplace(row[tested[answers.size()]]).first;
          answers.push_back(table.is_missing(cell) ? test.of_missing() : test.of_text(cell));
        }
        holds = holds && condition.holds(&answers[first]);
      }
      if (holds) fields.push_back(restored(row[column]));
    });
  });
  auto seen = cells.begin();
  for (const Condition& condition : conditions) {
    for (const ColumnTest& test : condition.tests()) {
      const Column values{test.column, "", true, {seen->begin(), seen->end()}};
      for (const std::string& level : absent_levels(test, values)) {
        bad_input("{}: no row of {} has {} in column {}; {}", place, from.string(), shown(level),
                  shown(test.column), suggest_nearest(level, values.levels));
      }
      ++seen;
    }
  }
  if (fields.empty() && !where.empty()) bad_input("{}: no row of {} meets this", place, from.string());
  return fields;
}

}  // namespace pansurv
