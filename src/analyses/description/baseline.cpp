#include <algorithm>
#include <cmath>
#include <numeric>

#include "analyses/description/divisions.hpp"
#include "analyses/description/findings.hpp"
#include "analyses/description/records.hpp"
#include "analyses/description/two_samples.hpp"
#include "cohort/death.hpp"
#include "stats/statistics.hpp"
#include "survival/kaplan_meier.hpp"
#include "tables/write/result_table.hpp"

namespace pansurv {
namespace {

/// For each outcome and person: 1 for an incident case, 0 for someone else at risk, and otherwise NaN.
std::vector<std::vector<double>> incident_cases(const Cohort& cohort, const Rows& everyone,
                                                const std::vector<Index>& outcomes) {
  const Timeline timeline(Communicator::self(), cohort.follow_up(everyone, outcomes), TimeScale::followup);
  std::vector<std::vector<double>> cases(outcomes.size(), std::vector(everyone.size(), not_a_number));
  for (Index k = 0; k < std::ssize(outcomes); ++k) {
    for (const Subject& s : subjects_at_risk(timeline, k))
      cases[k][s.person] = s.ending == Ending::event ? 1 : 0;
  }
  return cases;
}

std::vector<Division> divisions_of(const Workspace& workspace, const DescriptionPlan& plan,
                                   const Rows& everyone) {
  std::vector<Division> divisions = divisions_named(workspace, plan.options.by, plan.section.where("by"));
  workspace.world.agree([&] {
    for (const Index k : plan.by_outcome) {
      divisions.push_back({workspace.cohort.outcomes()[k].name,
                           {"no", "yes"},
                           std::move(incident_cases(workspace.cohort, everyone, {k}).front())});
    }
  });
  return divisions;
}

/// Some people's known values of a number.
struct NumberSummary {
  explicit NumberSummary(std::span<const double> sorted) : people(std::ssize(sorted)) {
    const auto n = static_cast<double>(people);
    mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / n;
    for (const double value : sorted) variance += (value - mean) * (value - mean) / (n - 1);
    if (people < 2) variance = not_a_number;
    Index distinct = 0, most = 0, fewest = not_counted;
    for_mid_ranks(
        people, [&](Index i) { return sorted[i]; },
        [&](Range ties, double) {
          ++distinct;
          most = std::max(most, ties.size());
          fewest = std::min(fewest, ties.size());
        });
    minority = smallest_of({people, people - most});
    smallest_cell = distinct <= 3 ? fewest : minority;
  }

  Index people;
  double mean = 0, variance = 0;
  Index minority = 0;  ///< those without the commonest value
  /// The smallest count that the mean and the deviation give back. With three values, as in a genotype, they
  /// give all three counts.
  Index smallest_cell = 0;
};

/// The rows of the baseline table, with the counts that the sharing rule needs: see Basis for `group_size`,
/// `smallest_cell` and `remainder`. `carriers` is everyone with the level, or without the commonest number.
class BaselineTable {
 public:
  explicit BaselineTable(std::vector<Division> divisions) : divisions_(std::move(divisions)) {}

  /// Without levels, the values are numbers. Those of a number that is only ever 0 or 1 are counted.
  void add(const std::string& variable, std::vector<std::string> levels, const std::vector<double>& values) {
    if (levels.empty() &&
        std::ranges::all_of(values, [](double v) { return v == 0 || v == 1 || std::isnan(v); }))
      levels = {"0", "1"};
    // One sort serves every group of every division.
    std::vector<std::pair<double, int>> known;
    for (int i = 0; i < std::ssize(values); ++i) {
      if (!std::isnan(values[i])) known.emplace_back(values[i], i);
    }
    if (levels.empty()) std::ranges::sort(known, {}, &std::pair<double, int>::first);
    std::vector<double> everyone;
    for (const auto& person : known) everyone.push_back(person.first);
    for (const Division& division : divisions_) {
      std::vector<Group> groups(division.groups.size());
      for (const double group : division.group_of) {
        if (!std::isnan(group)) ++groups[static_cast<std::size_t>(group)].size;
      }
      for (const auto& [value, person] : known) {
        if (!std::isnan(division.group_of[person]))
          groups[static_cast<std::size_t>(division.group_of[person])].values.push_back(value);
      }
      levels.empty() ? add_numbers(division, variable, everyone, groups)
                     : add_counts(division, variable, levels, everyone, groups);
    }
  }

  const Records& records() const { return records_; }

 private:
  struct Group {
    Index size = 0;
    std::vector<double> values;  ///< the known ones
  };

  /// The size of a group of cases is itself a result, so for such a group only the column's known values
  /// count.
  static Index group_size(const Division& division, const Group& group, const std::vector<double>& everyone) {
    return smallest_of({division.sizes.empty() ? 0 : group.size, std::ssize(everyone)});
  }

  void add_numbers(const Division& division, const std::string& variable, const std::vector<double>& everyone,
                   const std::vector<Group>& groups) {
    const NumberSummary whole(everyone);
    std::vector<NumberSummary> summaries;
    Index remainder = whole.smallest_cell;
    for (const Group& group : groups) {
      const NumberSummary& own = summaries.emplace_back(group.values);
      if (own.smallest_cell < own.people && whole.minority < whole.people / 2)
        remainder = std::min(remainder, own.smallest_cell);
    }
    for (std::size_t g = 0; g < groups.size(); ++g) {
      const std::vector<double>& values = groups[g].values;
      if (values.empty()) continue;
      const NumberSummary &own = summaries[g], &first = summaries[0];
      const TestResult test = g > 0 ? mann_whitney_test(values, groups[0].values) : TestResult();
      records_.add(
          {division.by, division.groups[g], variable, "", g > 0 ? "mann_whitney" : ""},
          {own.people, 0, groups[g].size - own.people, group_size(division, groups[g], everyone),
           whole.minority, smallest_of({own.smallest_cell, first.smallest_cell, remainder}),
           smallest_of({own.smallest_cell, remainder})},
          {quantile_of_sorted(values, 1, 2), quantile_of_sorted(values, 1, 4),
           quantile_of_sorted(values, 3, 4), own.mean, std::sqrt(own.variance), test.statistic, test.p,
           g > 0 ? standardised_difference(own.mean, own.variance, first.mean, first.variance)
                 : not_a_number});
    }
  }

  void add_counts(const Division& division, const std::string& variable,
                  const std::vector<std::string>& levels, const std::vector<double>& everyone,
                  const std::vector<Group>& groups) {
    const auto tally = [&](const std::vector<double>& values) {
      std::vector<Index> counts(levels.size());
      for (const double value : values) ++counts[static_cast<std::size_t>(value)];
      return counts;
    };
    const auto smallest_in = [](const std::vector<Index>& counts) {
      return std::accumulate(counts.begin(), counts.end(), not_counted, [](Index least, Index count) {
        return smallest_of({least, count});
      });
    };
    const std::vector<Index> totals = tally(everyone);
    std::vector<std::vector<Index>> counts;
    std::vector<Index> smallest_of_level(levels.size(), not_counted);
    for (const Group& group : groups) {
      counts.push_back(tally(group.values));
      for (std::size_t level = 0; level < levels.size(); ++level)
        smallest_of_level[level] = smallest_of({smallest_of_level[level], counts.back()[level]});
    }
    for (std::size_t g = 0; g < groups.size(); ++g) {
      const Index people = std::ssize(groups[g].values);
      if (people == 0) continue;
      // A rare level counts whichever group it is in, or the rows that are withheld would show which.
      const Index smallest_here = std::min(smallest_in(counts[g]), smallest_in(totals));
      const Index smallest_compared = std::min(smallest_here, smallest_in(counts[0]));
      const TestResult test = g > 0 ? chi_squared_test(counts[g], counts[0]) : TestResult();
      for (std::size_t level = 0; level < levels.size(); ++level) {
        const double share = static_cast<double>(counts[g][level]) / static_cast<double>(people);
        const double first =
            static_cast<double>(counts[0][level]) / static_cast<double>(groups[0].values.size());
        records_.add(
            {division.by, division.groups[g], variable, levels[level], g > 0 ? "chi_squared" : ""},
            {people, counts[g][level], groups[g].size - people, group_size(division, groups[g], everyone),
             smallest_of({totals[level], std::ssize(everyone) - totals[level]}), smallest_compared,
             std::min(smallest_here, smallest_of_level[level])},
            {not_a_number, not_a_number, not_a_number, not_a_number, not_a_number, test.statistic, test.p,
             g > 0 ? standardised_difference(share, share * (1 - share), first, first * (1 - first))
                   : not_a_number});
      }
    }
  }

  std::vector<Division> divisions_;
  Records records_{{"by", "group", "variable", "level", "test"},
                   {"people", "count", "missing", "group_size", "carriers", "smallest_cell", "remainder"},
                   {"median", "lower_quartile", "upper_quartile", "mean", "deviation", "statistic", "p",
                    "standardised_difference"}};
};

void add_outcomes(const Cohort& cohort, const Rows& everyone, const std::vector<Index>& outcomes,
                  BaselineTable& table) {
  std::vector<double> diseases(everyone.size());
  for_blocks(std::ssize(outcomes), 32, [&](Range block) {
    const std::vector<Index> some(outcomes.begin() + block.begin, outcomes.begin() + block.end);
    const auto cases = incident_cases(cohort, everyone, some);
    for (std::size_t k = 0; k < some.size(); ++k) {
      const std::string& name = cohort.outcomes()[some[k]].name;
      table.add("incident " + name, {"no", "yes"}, cases[k]);
      for (std::size_t i = 0; i < diseases.size() && name != name_of_death(cohort.outcomes()); ++i)
        diseases[i] = std::min(2.0, diseases[i] + (cases[k][i] == 1 ? 1 : 0));
    }
  });
  table.add("number of those diseases", {"0", "1", "2 or more"}, diseases);
}

}  // namespace

Archive baseline_characteristics(const Workspace& workspace, const DescriptionPlan& plan) {
  const Communicator& world = workspace.world;
  const Cohort& cohort = workspace.cohort;
  Rows everyone = places_in({0, cohort.people()});
  BaselineTable table(divisions_of(workspace, plan, everyone));
  world.agree([&] {
    // Medians and ranks need everyone, so the ranks share out columns and not people.
    const std::span<const Index> mine = share_of(world, plan.baseline);
    std::vector<double> block_values;
    std::vector<double> values(everyone.size());
    for_blocks(std::ssize(mine), std::max<Index>(1, (Index{1} << 24) / cohort.people()), [&](Range block) {
      block_values.resize(everyone.size() * block.size());
      cohort.read_columns(everyone, mine.subspan(block.begin, block.size()), block_values.data());
      for (Index j = 0; j < block.size(); ++j) {
        for (Index i = 0; i < cohort.people(); ++i) values[i] = block_values[i * block.size() + j];
        const Column& column = cohort.columns()[mine[block.begin + j]];
        table.add(column.name, column.levels, values);
      }
    });
    if (world.rank() == world.size() - 1) add_outcomes(cohort, everyone, plan.outcomes_in(cohort), table);
  });
  return table.records().gathered(world);
}

}  // namespace pansurv
