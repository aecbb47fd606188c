#include "analyses/description/description_tables.hpp"

#include <cmath>
#include <map>

#include "plan/study_gate.hpp"
#include "stats/statistics.hpp"

namespace pansurv {
namespace {

/// One row of a stored group.
struct StoredRow {
  const Archive* group;
  std::size_t row;

  const std::string& text(const char* name) const { return group->get<std::string>(name)[row]; }
  Index count(const char* name) const { return group->get<Index>(name)[row]; }
  double number(const char* name) const { return group->get<double>(name)[row]; }
};

std::vector<StoredRow> rows_of(const Archive& group) {
  std::vector<StoredRow> rows;
  for (const auto& entry : group.datasets()) {
    if (entry.second.shape.empty()) continue;
    for (Index row = 0; row < entry.second.shape[0]; ++row)
      rows.push_back({&group, static_cast<std::size_t>(row)});
    break;
  }
  return rows;
}

void add_baseline_row(StoredRow r, TableEdition& edition) {
  const Index people = r.count("people"), group_size = r.count("group_size");
  const bool is_level = !r.text("level").empty();
  const Basis basis{.people = people,
                    .group = smallest_of({group_size, r.count("carriers")}),
                    .remainder = r.count("remainder"),
                    .listed = !edition.shows({.people = group_size})};
  TableRow cells{r.text("by"), r.text("group"), r.text("variable"), r.text("level"), people};
  Quantity with_level{static_cast<double>(r.count("count"))};
  if (r.count("count") <= basis.group && !edition.shows(basis))
    with_level.whole = static_cast<double>(basis.group);
  cells.push_back(is_level && edition.shows({.people = people}) ? TableCell(with_level) : "");
  cells.emplace_back(is_level ? Quantity::proportion(r.count("count"), people) : Quantity());
  // Five statistics of few more people give their values back, so each quarter must be large enough.
  const Quantity quartile{.standard_error = r.number("deviation") / std::sqrt(static_cast<double>(people)),
                          .cell = divide_up(people, 4)};
  for (const char* name : {"median", "lower_quartile", "upper_quartile"})
    cells.emplace_back(quartile.at(r.number(name)));
  Quantity moment = quartile;
  moment.cell = std::min(moment.cell, basis.remainder);
  for (const char* name : {"mean", "deviation"}) cells.emplace_back(moment.at(r.number(name)));
  // A comparison would give back the smallest cell of either group.
  const Quantity comparison{.cell = r.count("smallest_cell")};
  const Quantity difference{.value = r.number("standardised_difference"),
                            .cell = std::min(comparison.cell, basis.remainder)};
  cells.insert(cells.end(), {r.text("test"), comparison.at(r.number("statistic")),
                             comparison.at(r.number("p")), "", r.count("missing"), difference});
  edition.add_row(basis, cells);
}

void add_baseline(const Archive& stored, Gate& gate) {
  using enum ColumnType;
  ResultTable& table = gate.table("baseline", {{"by", text},
                                               {"group", text},
                                               {"variable", text},
                                               {"level", text},
                                               {"people", count},
                                               {"count", count},
                                               {"share", estimate},
                                               {"median", estimate},
                                               {"lower_quartile", estimate},
                                               {"upper_quartile", estimate},
                                               {"mean", estimate},
                                               {"deviation", estimate},
                                               {"test", text},
                                               {"statistic", estimate},
                                               {"p", estimate},
                                               {"note", note},
                                               {"missing", count},
                                               {"standardised_difference", estimate}});
  for (TableEdition& edition : table.editions()) {
    for (const StoredRow row : rows_of(stored)) add_baseline_row(row, edition);
  }
}

void add_correlations(const Archive& stored, Gate& gate) {
  using enum ColumnType;
  ResultTable& table = gate.table("score_correlations", {{"model", text},
                                                         {"outcome", text},
                                                         {"other_model", text},
                                                         {"other_outcome", text},
                                                         {"people", count},
                                                         {"spearman", estimate}});
  if (stored.has("model")) table.keep_if_empty();
  for (const StoredRow r : rows_of(stored)) {
    table.add_row({.people = r.count("people")},
                  {r.text("model"), r.text("outcome"), r.text("other_model"), r.text("other_outcome"),
                   r.count("people"), r.number("spearman")});
  }
}

void add_event_rates(const Archive& stored, Gate& gate) {
  using enum ColumnType;
  ResultTable& table = gate.table("event_rates", {{"model", text},
                                                  {"outcome", text},
                                                  {"percentile", number},
                                                  {"people", count},
                                                  {"events", count},
                                                  {"share", estimate},
                                                  {"person_years", person_years}});
  if (!stored.has("model")) return;
  const auto& models = stored.get<std::string>("model");
  const auto& outcomes = stored.get<std::string>("outcome");
  for (std::size_t first = 0, end = 0; first < models.size(); first = end) {
    while (end < models.size() && models[end] == models[first] && outcomes[end] == outcomes[first]) ++end;
    for (TableEdition& edition : table.editions()) {
      for (const Range pool :
           edition.pools(std::span(stored.get<Index>("events")).subspan(first, end - first))) {
        Index people = 0, events = 0;
        double years = 0, weighted_people = 0, weighted_events = 0;
        for (std::size_t row = first + pool.begin; row < first + pool.end; ++row) {
          const StoredRow band{&stored, row};
          people += band.count("people");
          events += band.count("events");
          years += band.number("person_years");
          weighted_people += band.number("weighted_people");
          weighted_events += band.number("weighted_events");
        }
        edition.add_row(
            {.people = people, .events = events},
            {models[first], outcomes[first], stored.get<double>("percentile")[first + pool.end - 1], people,
             events, Quantity::proportion(events, people).at(weighted_events / weighted_people), years});
      }
    }
  }
}

/// An exposure, one of its groups, and an outcome.
using GroupAndOutcome = std::array<std::string, 3>;

GroupAndOutcome group_and_outcome_of(StoredRow r) {
  return {r.text("by"), r.text("group"), r.text("outcome")};
}

/// A rate's interval gives back its events, so one exposure's groups add up to an outcome's exact total. What
/// another exposure hides could then be had by subtraction. So of that one's other groups, the one with the
/// fewest events must be blurred. This gives those groups' bases, with the hidden count as their remainder.
std::map<GroupAndOutcome, Basis> groups_to_blur(const Archive& rates, const Sharing& rule) {
  std::map<std::string, std::map<std::string, std::vector<StoredRow>>> by_outcome_and_exposure;
  for (const StoredRow r : rows_of(rates))
    by_outcome_and_exposure[r.text("outcome")][r.text("by")].push_back(r);
  const auto events_in = [](const std::vector<StoredRow>& groups) {
    Index sum = 0;
    for (const StoredRow group : groups) sum += group.count("events");
    return sum;
  };
  std::map<GroupAndOutcome, Basis> found;
  for (const auto& [outcome, exposures] : by_outcome_and_exposure) {
    if (exposures.size() < 2) continue;
    Index total = 0;
    for (const auto& [by, groups] : exposures) total = std::max(total, events_in(groups));
    for (const auto& [by, groups] : exposures) {
      // Those whose exposure is unknown are a hidden group too.
      Index hidden = smallest_of({total - events_in(groups)});
      const StoredRow* blurred = nullptr;
      for (const StoredRow& group : groups) {
        const Index events = group.count("events");
        hidden = smallest_of({hidden, events, group.count("group_size")});
        if (events >= rule.min_count && (blurred == nullptr || events < blurred->count("events")))
          blurred = &group;
      }
      if (blurred != nullptr && rule.is_small(hidden))
        found[group_and_outcome_of(*blurred)] = {.people = blurred->count("people"), .remainder = hidden};
    }
  }
  return found;
}

void add_incidence(const Archive& rates, const Archive& curves, Gate& gate) {
  using enum ColumnType;
  ResultTable& of_rates = gate.table("incidence_rates", {{"by", text},
                                                         {"group", text},
                                                         {"outcome", text},
                                                         {"people", count},
                                                         {"events", count},
                                                         {"person_years", person_years},
                                                         {"rate", estimate},
                                                         {"lower", estimate},
                                                         {"upper", estimate},
                                                         {"note", note}});
  ResultTable& of_curves = gate.table("cumulative_incidence", {{"by", text},
                                                               {"group", text},
                                                               {"outcome", text},
                                                               {"years", number},
                                                               {"at_risk", count},
                                                               {"events", count},
                                                               {"incidence", estimate},
                                                               {"lower", estimate},
                                                               {"upper", estimate}});
  const std::map<GroupAndOutcome, Basis> blurred = groups_to_blur(rates, gate.rule());
  const auto blurring_of = [&](StoredRow r) {
    const auto found = blurred.find(group_and_outcome_of(r));
    return found == blurred.end() ? no_people : found->second;
  };
  const auto estimate_of = [](StoredRow r, const char* name, double whole) {
    return Quantity{r.number(name), (r.number("upper") - r.number("lower")) / (2 * z_95), whole};
  };
  for (const StoredRow r : rows_of(rates)) {
    const Quantity rate = estimate_of(r, "rate", r.number("person_years") / 1000);
    of_rates.add_row(
        {.people = r.count("people"),
         .events = r.count("events"),
         .group = r.count("group_size"),
         .remainder = blurring_of(r).remainder},
        {r.text("by"), r.text("group"), r.text("outcome"), r.count("people"), r.count("events"),
         r.number("person_years"), rate, rate.at(r.number("lower")), rate.at(r.number("upper")), ""});
  }
  for (TableEdition& edition : of_curves.editions()) {
    Index events_shown = 0;
    for (const StoredRow r : rows_of(curves)) {
      if (r.number("years") == 0) events_shown = 0;
      const Basis whole = blurring_of(r);
      // A step's height times the number at risk is its events, so a step waits until it has enough.
      const Basis step{.people = r.count("at_risk"),
                       .group = r.count("group_size"),
                       .cell = r.count("events") - events_shown,
                       .remainder = whole.remainder,
                       .listed = true};
      const Quantity point = estimate_of(r, "incidence", static_cast<double>(whole.people));
      if (std::isnan(edition.shown(step, point))) continue;
      edition.add_row(
          step, {r.text("by"), r.text("group"), r.text("outcome"), r.number("years"), r.count("at_risk"),
                 r.count("events"), point, point.at(r.number("lower")), point.at(r.number("upper"))});
      events_shown = r.count("events");
    }
  }
}

void add_standardised_risks(const Archive& stored, Gate& gate) {
  using enum ColumnType;
  constexpr std::array own{"risk", "lower", "upper"};
  constexpr std::array compared{"difference", "difference_lower", "difference_upper",
                                "ratio",      "ratio_lower",      "ratio_upper"};
  std::vector<TableColumn> columns{{"by", text},        {"group", text},   {"outcome", text},
                                   {"horizon", number}, {"people", count}, {"events", count}};
  for (const char* name : own) columns.push_back({name, estimate});
  columns.push_back({"reference", text});
  for (const char* name : compared) columns.push_back({name, estimate});
  columns.push_back({"note", note});
  ResultTable& table = gate.table("standardised_risks", std::move(columns));
  for (const StoredRow r : rows_of(stored)) {
    TableRow cells{r.text("by"),        r.text("group"),   r.text("outcome"),
                   r.number("horizon"), r.count("people"), r.count("events")};
    for (const char* name : own) cells.emplace_back(r.number(name));
    cells.emplace_back(r.text("reference"));
    // A comparison gives back the risk of the reference group.
    const Index people = r.count("reference_people"), events = r.count("reference_events");
    const Quantity comparison{.cell = smallest_of({people, events, people - events})};
    for (const char* name : compared) cells.emplace_back(comparison.at(r.number(name)));
    cells.emplace_back(r.text("note"));
    table.add_row({.people = r.count("people"), .events = r.count("events"), .group = r.count("group_size")},
                  cells);
  }
}

void add_completeness(const Archive& by_column, const Archive& by_person, Gate& gate) {
  using enum ColumnType;
  ResultTable& columns = gate.table(
      "completeness", {{"group", text}, {"column", text}, {"observed", count}, {"share", estimate}});
  ResultTable& people = gate.table("completeness_by_person", {{"up_to_share", number}, {"people", count}});
  if (!by_column.has("people")) return;
  const auto everyone = by_column.scalar<Index>("people");
  for (const StoredRow r : rows_of(by_column)) {
    columns.add_row({.people = everyone}, {r.text("group"), r.text("column"), r.count("observed"),
                                           Quantity::proportion(r.count("observed"), everyone)});
  }
  for (const StoredRow r : rows_of(by_person))
    people.add_row({.people = everyone}, {r.number("up_to_share"), r.count("people")});
}

}  // namespace

void write_description_tables(const Workspace& workspace, const Archive& found) {
  Gate gate = gate_of(workspace.study);
  add_baseline(found.under("baseline"), gate);
  add_correlations(found.under("score_correlations"), gate);
  add_event_rates(found.under("event_rates"), gate);
  add_incidence(found.under("incidence_rates"), found.under("cumulative_incidence"), gate);
  add_standardised_risks(found.under("standardised_risks"), gate);
  add_completeness(found.under("completeness"), found.under("completeness_by_person"), gate);
  gate.publish();
}

}  // namespace pansurv
