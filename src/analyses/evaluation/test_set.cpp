#include "analyses/evaluation/test_set.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analyses/evaluation/study_design.hpp"
#include "analyses/evaluation/tables.hpp"
#include "fitting/selection.hpp"

namespace pansurv {
namespace {

/// One subset for each value that the test participants have in a column.
void add_subgroups(const Workspace& workspace, const std::string& name, const Rows& rows,
                   std::vector<Subset>& subsets) {
  constexpr std::size_t most_subgroups = 100;
  const std::string where = workspace.study.file.single("evaluate").where("by");
  const Index index = workspace.cohort.outline().column_named(name, where);
  const Column& column = workspace.cohort.columns()[index];
  const std::vector<double> values = workspace.cohort.whole_column(workspace.world, index);
  std::set<double> distinct;
  for (const Index row : rows) {
    if (!std::isnan(values[row])) distinct.insert(values[row]);
  }
  if (distinct.size() > most_subgroups) {
    bad_input(
        "{}: column '{}' has {} values, and may have {}; cut it into ranges with [subset.NAME] sections",
        where, column.name, distinct.size(), most_subgroups);
  }
  for (const double value : distinct) {
    Subset& subset = subsets.emplace_back();
    subset.name = column.name + "=" + cell_text(column, value);
    subset.by = column.name;
    for (const Index row : rows) subset.members.push_back(values[row] == value);
  }
}

/// A subset's name becomes that of an HDF5 group, in which a slash would start another.
void make_names_safe(std::vector<Subset>& subsets, const Study& study) {
  std::set<std::string> taken;
  for (Subset& subset : subsets) {
    std::ranges::replace(subset.name, '/', '_');
    if (taken.insert(subset.name).second && subset.name != ".") continue;
    bad_input("{}: the subset name '{}' is taken; rename a [subset.NAME] section, or shorten evaluate.by",
              study.file.path().string(), subset.name);
  }
}

std::vector<std::uint64_t> keys_of(const Workspace& workspace, const Rows& rows) {
  std::vector<std::uint64_t> keys;
  for (const Index row : rows) keys.push_back(workspace.split.key_of(row));
  return keys;
}

}  // namespace

TestSet::TestSet(const Workspace& workspace)
    : rows(workspace.split.test()), resampling_keys(keys_of(workspace, rows)) {
  const Study& study = workspace.study;
  for (const Index row : rows) folds.push_back(std::max(workspace.split.fold_of(row), 0));
  workspace.world.agree([&] {
    weights = sampling_weights_of(workspace, rows);
    censoring_groups = censoring_groups_of(workspace, rows);
  });
  const std::vector<bool> everyone(rows.size(), true);
  subsets.push_back({whole_test_set, everyone, 0});
  for (const Section& section : study.file.all("subset")) {
    const auto options = read_options<SubsetOptions>(section);
    const std::string where = section.where("where");
    const Rows meeting =
        rows_meeting(workspace.world, workspace.cohort, rows, parse_conditions(options.where, where), where);
    Subset& subset = subsets.emplace_back(Subset{section.name, {}, options.skip_years});
    for (const Index row : rows) subset.members.push_back(std::ranges::binary_search(meeting, row));
  }
  for (const std::string& column : study.evaluate.by) add_subgroups(workspace, column, rows, subsets);
  for (const double years : study.evaluate.skip_years)
    subsets.push_back({fmt::format("skip_years={}", years), everyone, years});
  make_names_safe(subsets, study);

  if (!study.evaluate.wants(Statistic::tertiles)) return;
  for (const std::string& name : study.evaluate.adjust) {
    adjusted_for.push_back(
        workspace.cohort.outline().column_named(name, study.file.single("evaluate").where("adjust")));
  }
  curve_years = curve_years_of(workspace, rows);
}

std::vector<double> curve_years_of(const Workspace& workspace, const Rows& rows) {
  double days = 0;
  workspace.world.agree([&] {
    const FollowUp mine = workspace.cohort.follow_up(share_of(workspace.world, rows),
                                                     places_in({0, std::ssize(workspace.cohort.outcomes())}));
    for (const double exit : mine.exit) days = std::fmax(days, exit);
    for (const Record& record : mine.records) days = std::fmax(days, record.time);
  });
  const double longest = workspace.world.max_of(days) / days_per_year;
  if (!(longest > 0)) return {0};
  const double step = std::exp2(std::ceil(std::log2(longest / 40)));
  std::vector<double> years;
  for (int i = 0; i * step <= longest; ++i) years.push_back(i * step);
  return years;
}

}  // namespace pansurv
