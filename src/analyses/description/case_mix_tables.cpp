#include "analyses/description/case_mix_tables.hpp"

#include <cmath>
#include <map>

#include "analyses/description/two_samples.hpp"
#include "core/text.hpp"
#include "fitting/case_mix.hpp"
#include "fitting/fitted_model.hpp"
#include "fitting/selection.hpp"
#include "plan/study_gate.hpp"

namespace pansurv {
namespace {

/// A model of landmarks counted each training person once for each landmark, and this study's sharing rule
/// does not allow for that. Returns the fewest people who could be behind such a count of rows.
Index people_behind_rows(const FittedModel& model, Index rows) {
  if (rows == not_counted || !model.has("case_mix/landmarks")) return not_counted;
  return divide_up(rows, model.read<Index>("case_mix/landmarks").at(0));
}

/// One entry in one of the two cohorts, as the table shows it.
struct CaseMixSide {
  /// `counted` asks for a share in place of a mean.
  CaseMixSide(const CaseMix::Entry& of, Index everyone, bool counted) : entry(of), people(everyone) {
    if (counted) {
      share = Quantity::proportion(entry.count, entry.known);
      centre = share.value;
      variance = centre * (1 - centre);
      cell = smallest_of({share.cell, entry.smallest_cell});
    } else {
      centre = entry.mean;
      variance = entry.deviation * entry.deviation;
      // As in the baseline table, the statistics of under 17 people are withheld by default.
      cell = smallest_of({entry.smallest_cell, divide_up(entry.known, 4)});
      moment = {entry.mean, entry.deviation / std::sqrt(static_cast<double>(entry.known)), not_a_number,
                cell};
    }
  }

  CaseMix::Entry entry;
  Index people;
  Quantity share, moment;
  double centre = 0, variance = 0;
  Index cell = not_counted;
};

void add_case_mix_rows(const FittedModel& model, const CaseMix::Entry& learnt, Index training,
                       const CaseMix::Entry& given, Index people, ResultTable& table) {
  const bool counted = learnt.count >= 0 && given.count >= 0;
  const std::array sides{CaseMixSide(learnt, training, counted), CaseMixSide(given, people, counted)};
  const Index behind_training = people_behind_rows(model, smallest_of({sides[0].cell, learnt.known}));
  const Quantity difference{.value = standardised_difference(sides[1].centre, sides[1].variance,
                                                             sides[0].centre, sides[0].variance),
                            .cell = std::min({sides[0].cell, sides[1].cell, behind_training})};
  for (const CaseMixSide& side : sides) {
    const bool is_new = &side == &sides[1];
    const CaseMix::Entry& own = side.entry;
    table.add_row(
        {.people = own.known,
         .group = is_new ? not_counted : behind_training,
         .remainder = smallest_of({own.smallest_cell})},
        {model.name(), learnt.feature, counted && learnt.level.empty() ? "1" : learnt.level,
         is_new ? "new" : "training", own.known, side.people - own.known, counted ? TableCell(own.count) : "",
         side.share, side.moment, side.moment.at(counted ? not_a_number : own.deviation),
         is_new ? difference : Quantity(), ""});
  }
}

/// A feature's entries, by level.
using EntriesByLevel = std::map<std::string, CaseMix::Entry>;

/// Gives `some` an entry that nobody has for each level of `others` that it lacks.
void add_absent_levels(EntriesByLevel& some, const EntriesByLevel& others) {
  const CaseMix::Entry sibling = some.empty() ? CaseMix::Entry() : some.begin()->second;
  for (const auto& [level, entry] : others) {
    some.try_emplace(level, CaseMix::Entry{entry.feature, level, sibling.known, level.empty() ? -1 : 0,
                                           sibling.smallest_cell});
  }
}

void add_feature_mix(const Workspace& workspace, const FittedModel& model, ResultTable& table) {
  if (!model.has("case_mix/people")) return;
  const CaseMix training(model.read_archive("case_mix"));
  std::map<std::string, Index> column_named;
  for (Index j = 0; j < std::ssize(workspace.cohort.columns()); ++j)
    column_named.emplace(lower_case(workspace.cohort.columns()[j].name), j);
  std::map<std::string, std::array<EntriesByLevel, 2>> features;
  std::vector<Index> columns;
  for (const CaseMix::Entry& entry : training.entries) {
    const std::string name = lower_case(entry.feature);
    if (!features.contains(name) && column_named.contains(name)) columns.push_back(column_named[name]);
    features[name][0].emplace(entry.level, entry);
  }
  const CaseMix here(Communicator::self(), workspace.cohort, columns,
                     places_in({0, workspace.cohort.people()}));
  for (const CaseMix::Entry& entry : here.entries)
    features[lower_case(entry.feature)][1].emplace(entry.level, entry);
  for (const Index j : columns) {
    auto& [learnt, given] = features[lower_case(workspace.cohort.columns()[j].name)];
    add_absent_levels(learnt, given);
    add_absent_levels(given, learnt);
    for (const auto& [level, entry] : learnt)
      add_case_mix_rows(model, entry, training.people, given[level], here.people, table);
  }
}

void add_outcome_mix(const Workspace& workspace, const FittedModel& model, ResultTable& table) {
  const Hdf5File& cohort = workspace.cohort.file();
  const std::vector<std::string> outcomes = model.outcomes();
  const std::vector<Index> places = outcomes_named(workspace.cohort, outcomes);
  if (std::ranges::count(places, -1) == std::ssize(places)) return;
  const TrainingSummary training = model.training();
  const auto at_risk = cohort.read<Index>("outcomes/at_risk"), events = cohort.read<Index>("outcomes/events");
  const auto person_days = cohort.read<double>("outcomes/person_days");
  for (std::size_t k = 0; k < outcomes.size(); ++k) {
    const auto add = [&](const char* which, Index people, Index cases, double years, Index group) {
      table.add_row({.people = people, .events = cases, .group = group},
                    {model.name(), outcomes[k], which, people, cases, years,
                     1000 * static_cast<double>(cases) / years, ""});
    };
    if (places[k] < 0 || at_risk[places[k]] == 0) continue;
    add("training", training.at_risk[k], training.events[k], training.person_years[k],
        people_behind_rows(model,
                           smallest_of({training.events[k], training.at_risk[k] - training.events[k]})));
    add("new", at_risk[places[k]], events[places[k]], person_days[places[k]] / days_per_year, not_counted);
  }
}

}  // namespace

void write_case_mix_tables(const Workspace& workspace) {
  using enum ColumnType;
  Gate gate = gate_of(workspace.study);
  ResultTable& features = gate.table("case_mix", {{"model", text},
                                                  {"feature", text},
                                                  {"level", text},
                                                  {"cohort", text},
                                                  {"people", count},
                                                  {"missing", count},
                                                  {"count", count},
                                                  {"share", estimate},
                                                  {"mean", estimate},
                                                  {"deviation", estimate},
                                                  {"standardised_difference", estimate},
                                                  {"note", note}});
  ResultTable& outcomes = gate.table("case_mix_outcomes", {{"model", text},
                                                           {"outcome", text},
                                                           {"cohort", text},
                                                           {"people", count},
                                                           {"events", count},
                                                           {"person_years", person_years},
                                                           {"rate", estimate},
                                                           {"note", note}});
  for (const ModelSpec& spec : workspace.study.models) {
    if (!workspace.split.is_external()) break;
    const FittedModel model(workspace.model_path(spec.name()));
    add_feature_mix(workspace, model, features);
    if (spec.predicts_outcomes()) add_outcome_mix(workspace, model, outcomes);
  }
  gate.publish();
}

}  // namespace pansurv
