#include "fitting/selection.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "cohort/column_answers.hpp"
#include "core/random.hpp"
#include "features/encoder.hpp"
#include "models/model.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

/// Those of `rows` who have a value in any of the columns, or those who have none.
Rows rows_measured(const Communicator& comm, const Cohort& cohort, const Rows& rows,
                   const std::vector<Index>& columns, bool measured) {
  const std::span<const Index> mine = share_of(comm, rows);
  Rows kept;
  comm.agree([&] {
    read_in_blocks(cohort, mine, columns, [&](Range block, const Matrix<double>& raw) {
      for (Index i = 0; i < block.size(); ++i) {
        if (raw.row(i).array().isNaN().all() != measured) kept.push_back(mine[block.begin + i]);
      }
    });
  });
  return comm.gather_all(kept);
}

/// The plan has refused levels that a study's own cohort lacks. This finds numbers that nobody has, and
/// levels that are absent from the cohort to which a stored model is applied. Either may be meant.
void warn_of_absent_values(const ColumnTest& test, const Column& column, const std::vector<double>& values,
                           const std::string& where) {
  std::vector<std::string> absent = absent_levels(test, column);
  for (std::size_t k = 0; k < test.numbers.size() && !column.categorical && !test.orders(); ++k) {
    if (!std::isnan(test.numbers[k]) && std::ranges::find(values, test.numbers[k]) == values.end())
      absent.push_back(test.texts[k]);
  }
  // Every fit and every step selects its people anew.
  static std::set<std::string> said;
  for (const std::string& value : absent) {
    const std::string line =
        fmt::format("warning: {}: nobody has the value '{}' of column '{}'", where, value, column.name);
    if (said.insert(line).second) say_line(Communicator::world(), line);
  }
}

}  // namespace

Rows rows_meeting(const Communicator& comm, const Cohort& cohort, Rows rows,
                  const std::vector<Condition>& conditions, const std::string& where) {
  for (const Condition& condition : conditions) {
    std::vector<std::vector<double>> by_test;
    for (const ColumnTest& test : condition.tests()) {
      const Index index = cohort.outline().column_named(test.column, where);
      std::vector<double>& values = by_test.emplace_back(cohort.whole_column(comm, index));
      warn_of_absent_values(test, cohort.columns()[index], values, where);
      std::ranges::transform(values, values.begin(), ColumnAnswers(test, cohort.columns()[index], where));
    }
    std::vector<double> answers(by_test.size());
    std::erase_if(rows, [&](Index row) {
      for (std::size_t k = 0; k < answers.size(); ++k) answers[k] = by_test[k][row];
      return !condition.holds(answers.data());
    });
  }
  return rows;
}

Rows rows_covered(const Communicator& comm, const Workspace& workspace, const ModelSpec& spec, Rows rows) {
  const Cohort& cohort = workspace.cohort;
  const Coverage coverage(workspace.study, cohort.outline(), spec);
  for (const ModelSpec* model : coverage.models)
    rows = rows_meeting(comm, cohort, std::move(rows), model->conditions(), model->section().where("where"));
  for (const std::vector<Index>& columns : coverage.groups)
    rows = rows_measured(comm, cohort, rows, columns, true);
  return rows;
}

Rows rows_with_strata(const Communicator& comm, const Cohort& cohort, Rows rows, const ModelSpec& spec) {
  for (const std::string& name : spec.model().strata())
    rows = rows_measured(comm, cohort, rows,
                         {cohort.outline().column_named(name, spec.section().where("strata"))}, true);
  return rows;
}

Rows rows_learnt_from(const Communicator& comm, const Workspace& workspace, const ModelSpec& spec,
                      Rows rows) {
  const Cohort& cohort = workspace.cohort;
  const std::vector<Index> unwanted = Coverage(workspace.study, cohort.outline(), spec).unwanted;
  if (!unwanted.empty()) rows = rows_measured(comm, cohort, rows, unwanted, false);
  rows = rows_with_strata(comm, cohort, std::move(rows), spec);
  return rows_covered(comm, workspace, spec,
                      rows_meeting(comm, cohort, std::move(rows), spec.training_conditions(),
                                   spec.section().where("train_where")));
}

bool has_valid_tests(const ModelSpec& spec, const ModelInputs& inputs) {
  const ModelTraits traits = spec.model().traits();
  return traits.unpenalised && !traits.chooses_terms && inputs.selectors().empty();
}

bool has_clusters(const Study& study) {
  return study.file.has("landmarks") || !read_options<SplitOptions>(study.split).cluster.empty();
}

std::vector<double> clusters_of(const Workspace& workspace, std::span<const Index> rows) {
  std::vector<double> clusters;
  if (!has_clusters(workspace.study)) return clusters;
  // A double holds 53 bits of the key.
  for (const Index row : rows) clusters.push_back(static_cast<double>(workspace.split.key_of(row) >> 11));
  return clusters;
}

std::vector<int> scoring_folds(const Split& split) {
  if (split.folds() == 0) return {Split::no_fold};
  std::vector<int> folds(split.folds());
  std::iota(folds.begin(), folds.end(), 0);
  return folds;
}

int add_empty_class(FollowUp& follow_up) {
  std::vector<double> exits;
  for (auto next = follow_up.exit.begin(); next != follow_up.exit.end(); next += follow_up.classes) {
    exits.insert(exits.end(), next, next + follow_up.classes);
    exits.push_back(not_a_number);
  }
  follow_up.exit = std::move(exits);
  return follow_up.classes++;
}

int cross_fold_of(const Workspace& workspace, Index row, int folds) {
  return static_cast<int>(
      Random(workspace.study.seed(), Purpose::cross_fit, workspace.split.key_of(row)).below(folds));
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
