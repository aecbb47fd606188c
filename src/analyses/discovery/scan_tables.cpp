#include "analyses/discovery/scan_tables.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "analyses/discovery/scan_cells.hpp"
#include "analyses/discovery/scan_spec.hpp"
#include "analyses/discovery/sensitivity_table.hpp"
#include "analyses/discovery/table_limit.hpp"
#include "plan/study_gate.hpp"

namespace pansurv {
namespace {

std::string significance(double q, double level) { return std::isnan(q) ? "" : (q <= level ? "yes" : "no"); }

void add_associations(const std::string& scan, const Archive& stored, const ScanSupport& support,
                      bool tests_small_counts, ResultTable& table) {
  const auto& outcomes = stored.get<std::string>("outcomes");
  const auto& columns = stored.get<std::string>("column");
  const auto& terms = stored.get<std::string>("features");
  const auto& deviations = stored.get<double>("deviation");
  const auto& exposed = stored.get<double>("exposed_events");
  const auto& states = stored.get<std::uint8_t>("crude/state");
  const auto level = stored.scalar<double>("level");
  const Index count = std::ssize(outcomes);
  std::vector<std::string> kinds{"crude"};
  if (stored.has("adjusted/p")) kinds.emplace_back("adjusted");
  std::vector<Index> cells;
  for (Index cell = 0; cell < std::ssize(states); ++cell) {
    if (static_cast<ScanState>(states[cell]) != ScanState::not_asked) cells.push_back(cell);
  }
  cells = strongest(std::move(cells), stored.get<double>(kinds.back() + "/p"),
                    most_table_rows / std::ssize(kinds));
  std::ranges::stable_sort(cells, {}, [&](Index cell) { return cell % count; });

  for (const Index cell : cells) {
    const Index term = cell / count;
    Basis basis = support.of_cell(cell);
    basis.listed = cells.size() < states.size();
    const Index events = basis.events;
    // The exposed cases are among both the term's people and the events. If either of those is few, even a
    // count of 0 must be hidden.
    const bool within_group = exposed[cell] <= static_cast<double>(basis.group);
    const Quantity exposed_events{
        .value = exposed[cell],
        .whole = static_cast<double>(smallest_of({within_group ? basis.group : 0, events, basis.people}))};
    // The note that a pair has too few events to be tested reveals no more than its count `<5` does. If
    // `min_cases` is itself a small count, the note would narrow the count down, and the row is withheld.
    if (static_cast<ScanState>(states[cell]) == ScanState::few_events && !tests_small_counts)
      basis.events = basis.cell = not_counted;
    for (const std::string& kind : kinds) {
      const auto value = [&](const std::string& name) {
        return stored.has(name) ? stored.get<double>(name)[cell] : not_a_number;
      };
      const double coefficient = value(kind + "/coefficient"), q = value(kind + "/q");
      const auto [ratio, low, high] =
          ratio_with_interval(stored_estimate(stored, kind, cell), own_p(stored, kind, cell),
                              static_cast<double>(events), exposed[cell]);
      const bool has_spline_test = kind == kinds.back();
      table.add_row(
          basis, {scan, outcomes[cell % count], columns[term], terms[term], kind, ratio, low, high,
                  std::exp(coefficient * deviations[term]), value(kind + "/p"), q, significance(q, level),
                  has_spline_test ? value("nonlinear/p") : not_a_number,
                  has_spline_test ? value("nonlinear/q") : not_a_number, basis.people, events, exposed_events,
                  note_on(static_cast<ScanState>(stored.get<std::uint8_t>(kind + "/state")[cell])),
                  deviations[term]});
    }
  }
}

void add_interactions(const std::string& scan, const Archive& stored, const ScanSupport& support,
                      ResultTable& table) {
  const auto& p = stored.get<double>("interactions/p");
  std::vector<Index> tested;
  for (Index n = 0; n < std::ssize(p); ++n) {
    if (!std::isnan(p[n])) tested.push_back(n);
  }
  for (const Index n : strongest(std::move(tested), p, most_table_rows)) {
    const auto name = [&](const std::string& of) { return stored.get<std::string>("interactions/" + of)[n]; };
    const auto value = [&](const std::string& of) { return stored.get<double>("interactions/" + of)[n]; };
    const double exposed = value("exposed_events");
    const Basis basis{
        .people = std::llrint(value("events")),
        .group = smallest_of({support.people_with(name("first")), support.people_with(name("second"))}),
        .cell = events_on_smaller_side(exposed, value("events") - exposed),
        .listed = true};
    const auto [ratio, low, high] =
        ratio_with_interval(stored_estimate(stored, "interactions", n), p[n], value("events"), exposed);
    table.add_row(basis, {scan, name("outcome"), name("first"), name("second"), ratio, low, high, p[n],
                          value("q"), significance(value("q"), stored.scalar<double>("level"))});
  }
}

void add_gains(const std::string& scan, const Archive& stored, const ScanSupport& support,
               ResultTable& table) {
  const auto& outcomes = stored.get<std::string>("outcomes");
  const auto& columns = stored.get<std::string>("column");
  const auto& events = stored.get<double>("gain/events");
  const Index count = std::ssize(outcomes);
  std::vector<Index> cells;
  std::vector<double> losses;
  for (const double gain : stored.get<double>("gain/gain")) {
    const Index term = std::ssize(losses) / count;
    if (!std::isnan(gain) && (term == 0 || columns[term] != columns[term - 1]))
      cells.push_back(std::ssize(losses));
    losses.push_back(-gain);
  }
  for (const Index cell : strongest(std::move(cells), losses, most_table_rows)) {
    const std::string& feature = columns[cell / count];
    TableRow row{scan, outcomes[cell % count], feature};
    for (const std::string name : {"c_alone", "c_base", "c_with", "gain", "low", "high"})
      row.emplace_back(stored.get<double>("gain/" + name)[cell]);
    table.add_row(
        {.people = std::llrint(events[cell]), .group = support.people_with(feature), .listed = true}, row);
  }
}

}  // namespace

void write_scan_tables(const Workspace& workspace) {
  using enum ColumnType;
  Gate gate = gate_of(workspace.study);
  ResultTable& associations = gate.table("associations", {{"scan", text},
                                                          {"outcome", text},
                                                          {"feature", text},
                                                          {"term", text},
                                                          {"adjustment", text},
                                                          {"hazard_ratio", estimate},
                                                          {"lower", estimate},
                                                          {"upper", estimate},
                                                          {"hazard_ratio_per_sd", estimate},
                                                          {"p", estimate},
                                                          {"q", estimate},
                                                          {"significant", verdict},
                                                          {"nonlinear_p", estimate},
                                                          {"nonlinear_q", estimate},
                                                          {"people", count},
                                                          {"events", count},
                                                          {"exposed_events", count},
                                                          {"note", note},
                                                          {"deviation", estimate}});
  ResultTable& interactions = gate.table("interactions", {{"scan", text},
                                                          {"outcome", text},
                                                          {"first", text},
                                                          {"second", text},
                                                          {"hazard_ratio", estimate},
                                                          {"lower", estimate},
                                                          {"upper", estimate},
                                                          {"p", estimate},
                                                          {"q", estimate},
                                                          {"significant", verdict}});
  ResultTable& gains = gate.table("gain_in_c", {{"scan", text},
                                                {"outcome", text},
                                                {"feature", text},
                                                {"c_alone", estimate},
                                                {"c_base", estimate},
                                                {"c_with", estimate},
                                                {"gain", estimate},
                                                {"lower", estimate},
                                                {"upper", estimate}});
  ResultTable& sensitivity = gate.table("sensitivity", {{"scan", text},
                                                        {"outcome", text},
                                                        {"feature", text},
                                                        {"term", text},
                                                        {"analysis", text},
                                                        {"by", text},
                                                        {"level", text},
                                                        {"hazard_ratio", estimate},
                                                        {"lower", estimate},
                                                        {"upper", estimate},
                                                        {"p", estimate},
                                                        {"interaction_p", estimate},
                                                        {"people", count},
                                                        {"events", count},
                                                        {"exposed_events", count},
                                                        {"note", note}});
  for (const Section& section : workspace.study.file.all("scan")) {
    const std::string& name = section.name;
    const int min_cases = read_options<ScanOptions>(section).min_cases;
    const Archive stored = Hdf5File::open(scan_path(workspace, name)).read_archive();
    const ScanSupport support(stored);
    add_associations(name, stored, support, workspace.study.sharing.is_small(min_cases),
                     associations.keep_if_empty());
    if (stored.has("variants/by")) add_sensitivity(name, stored, support, sensitivity);
    if (stored.has("interactions/p")) add_interactions(name, stored, support, interactions.keep_if_empty());
    if (stored.has("gain/gain")) add_gains(name, stored, support, gains.keep_if_empty());
  }
  gate.publish();
}

}  // namespace pansurv
