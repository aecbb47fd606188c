#include "analyses/description/description_plan.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "models/model.hpp"
#include "survival/ordering.hpp"

namespace pansurv {
namespace {

constexpr Index most_described_outcomes = 200;
constexpr Index default_described_outcomes = 20;
constexpr Index most_described_columns = 5000;
constexpr Index most_confounder_terms = 200;

/// Each word fits groups, or else features.
std::vector<Index> features_named(const std::vector<std::string>& words, const CohortOutline& outline,
                                  const std::string& where) {
  std::vector<std::string> groups;
  std::vector<std::string> names;
  for (const Column& column : outline.columns) {
    groups.push_back(column.group);
    names.push_back(column.group.empty() ? "" : column.name);
  }
  std::vector<Index> columns;
  std::vector<bool> taken(names.size());
  for (const std::string& word : words) {
    const bool is_group =
        std::ranges::any_of(groups, [&](const std::string& g) { return matches_pattern(word, g); });
    for (const Index j :
         names_matching({word}, is_group ? groups : names, where, "feature or feature group")) {
      if (!taken[j]) columns.push_back(j);
      taken[j] = true;
    }
  }
  return columns;
}

std::vector<Index> confounders_named(const Study& study, const CohortOutline& outline, const Section& section,
                                     const DescribeOptions& options) {
  if (options.standardise.empty()) return {};
  const std::string where = section.where("standardise");
  if (options.incidence.empty()) bad_input("{}: name the exposure under `incidence`", where);
  if (study.evaluate.horizons.empty())
    bad_input("{}: set evaluate.horizons to the years of the risks, such as `horizons = 5 10`", where);
  std::vector<Index> columns;
  for (const std::string& word : options.standardise) {
    std::ranges::copy(word.find('*') == std::string::npos ? std::vector{outline.column_named(word, where)}
                                                          : features_named({word}, outline, where),
                      std::back_inserter(columns));
  }
  sort_distinct(columns);
  Index terms = 0;
  for (const Index j : columns) terms += std::max<Index>(1, std::ssize(outline.columns[j].levels) - 1);
  if (terms > most_confounder_terms)
    bad_input("{}: these make {} terms, and the limit is {}", where, terms, most_confounder_terms);
  return columns;
}

}  // namespace

void DescribeOptions::declare(Keys& keys) {
  keys.add("baseline", baseline, "Feature groups or features for the table of baseline characteristics.");
  keys.add("by", by,
           "What the table of baseline characteristics compares: `split`, the values of a column, or a "
           "`[subset.NAME]` with the rest of "
           "the cohort.");
  keys.add("by_outcome", by_outcome, "Outcomes whose cases that table compares with the others at risk.");
  keys.add("outcomes", outcomes,
           "The outcomes in that table, in the tables of scores and with curves of incidence. Default: the "
           "20 with "
           "the most events.");
  keys.add("scores", scores,
           "Models whose held-out scores are correlated, and cut into bands for event rates.");
  keys.add("bands", bands, "The number of equal bands into which each score is cut; 100 gives percentiles.")
      .at_least(2)
      .at_most(100);
  keys.add(
      "incidence", incidence,
      "Exposures, each a column or a `[subset.NAME]`, in whose groups every outcome's incidence is given.");
  keys.add("standardise", standardise,
           "Confounders over which the risks of the `incidence` groups are standardised. It needs "
           "`evaluate.horizons`.");
  keys.add("completeness", completeness,
           "Feature groups or features whose share of known values is counted, by column and by person.");
}

DescriptionPlan::DescriptionPlan(const Study& study, const CohortOutline& outline)
    : section(study.file.single("describe")),
      options(read_options<DescribeOptions>(section)),
      baseline(features_named(options.baseline, outline, section.where("baseline"))),
      completeness(features_named(options.completeness, outline, section.where("completeness"))) {
  if (baseline.empty() && completeness.empty() && options.scores.empty() && options.incidence.empty())
    bad_input("{}: [describe] asks for nothing; set `baseline`, `incidence`, `scores` or `completeness`",
              section.place);
  if (std::ssize(baseline) > most_described_columns)
    bad_input("{}: list at most {} features", section.where("baseline"), most_described_columns);
  for (const std::string& word : options.by) {
    if (word != "split" && !subset_conditions(study, word)) outline.column_named(word, section.where("by"));
  }
  for (const std::string& word : options.incidence) {
    if (word != "split" && !subset_conditions(study, word))
      outline.column_named(word, section.where("incidence"));
  }
  confounders = confounders_named(study, outline, section, options);
  std::vector<std::string> names;
  for (const Outcome& outcome : outline.outcomes) names.push_back(outcome.name);
  const auto outcomes_of = [&](const std::vector<std::string>& words, const char* key) {
    if (words.empty()) return std::vector<Index>();
    std::vector<Index> found = names_matching(words, names, section.where(key), "outcome");
    if (std::ssize(found) > most_described_outcomes)
      bad_input("{}: list at most {} outcomes", section.where(key), most_described_outcomes);
    return found;
  };
  by_outcome = outcomes_of(options.by_outcome, "by_outcome");
  listed_outcomes_ = outcomes_of(options.outcomes, "outcomes");
  if (options.scores.empty()) return;
  names.clear();
  for (const ModelSpec& spec : study.models) {
    if (spec.predicts_outcomes()) names.push_back(spec.name());
  }
  for (const Index m : names_matching(options.scores, names, section.where("scores"), "model of outcomes"))
    models.push_back(names[m]);
}

std::vector<Index> DescriptionPlan::outcomes_in(const Cohort& cohort) const {
  if (!listed_outcomes_.empty()) return listed_outcomes_;
  const auto events = cohort.file().read<Index>("outcomes/events");
  std::vector<Index> outcomes = places_in({0, std::ssize(events)});
  std::ranges::stable_sort(outcomes, std::greater(), [&](Index k) { return events[k]; });
  outcomes.resize(std::min(std::ssize(outcomes), default_described_outcomes));
  std::ranges::sort(outcomes);
  return outcomes;
}

std::optional<std::vector<Condition>> subset_conditions(const Study& study, const std::string& name) {
  for (const Section& section : study.file.all("subset")) {
    if (section.name == name)
      return parse_conditions(read_options<SubsetOptions>(section).where, section.where("where"));
  }
  return std::nullopt;
}

}  // namespace pansurv
