#include "analyses/coefficients/model_tables.hpp"

#include <array>
#include <cmath>
#include <map>

#include "analyses/coefficients/period_ratios.hpp"
#include "analyses/coefficients/ratio_fits.hpp"
#include "analyses/coefficients/ratio_tables.hpp"
#include "analyses/coefficients/schoenfeld_table.hpp"
#include "analyses/coefficients/stored_notes.hpp"
#include "core/text.hpp"
#include "fitting/model_support.hpp"
#include "fitting/selection.hpp"
#include "models/model.hpp"
#include "parallel/progress.hpp"
#include "plan/study_gate.hpp"
#include "stats/statistics.hpp"

namespace pansurv {
namespace {

void add_notes(const Workspace& workspace, const FittedModel& model, TableEdition& edition) {
  constexpr Index printed = 8;
  Index count = 0;
  std::map<NoteKind, Index> unprinted;
  for (int fold = Split::no_fold; fold < workspace.split.folds(); ++fold) {
    const ModelSupport support(model, fold);
    const StoredNotes notes(model, fold, edition.is_exact());
    for (const auto& [about, note] : notes.all()) {
      const bool of_outcome = note.outcome != FitNotes::all, of_term = note.term != FitNotes::all;
      // A note on a whole outcome says only that its events are few, as its count does.
      Basis basis =
          of_outcome && of_term ? support.of_outcome(note.outcome) : Basis{.people = support.people()};
      if (of_term) basis.group = support.people_with(note.term);
      basis.listed = true;
      const std::string outcome = of_outcome ? support.outcomes()[note.outcome] : "";
      const std::string term = of_term ? support.terms()[note.term] : "";
      edition.add_row(basis, {model.name(), fold + 1, outcome, term, note.text()});
      if (!edition.is_exact()) continue;
      if (++count > printed) {
        ++unprinted[note.kind];
        continue;
      }
      say(workspace.world, "  note: model {}{}{}{}: {}", model.name(),
          fold >= 0 ? fmt::format(", fold {}", fold + 1) : "", of_outcome ? ", outcome " + outcome : "",
          of_term ? ", term " + term : "", note.text());
    }
  }
  if (unprinted.empty()) return;
  constexpr std::array kinds = {"not fitted", "not converged", "without a finite estimate",
                                "constant",   "collinear",     "other"};
  std::vector<std::string> sums;
  for (const auto& [kind, sum] : unprinted)
    sums.push_back(fmt::format("{} {}", sum, kinds.at(static_cast<std::size_t>(kind))));
  say(workspace.world, "  and {} more notes on model {} ({}) in private/tables/fit_notes.csv",
      count - printed, model.name(), joined(sums, ", "));
}

/// The outcomes and terms of a model. A program that reads the exact files can tell from the shareable
/// edition of these tables which of them rest on too few people to show.
void add_outcomes_and_terms(const Workspace& workspace, const ModelSpec& spec, const ModelSupport& support,
                            ResultTable& outcomes, ResultTable& terms) {
  for (Index k = 0; spec.predicts_outcomes() && k < std::ssize(support.outcomes()); ++k) {
    const Basis basis = support.of_outcome(k);
    outcomes.add_row(basis, {spec.name(), support.outcomes()[k], basis.people, basis.events, ""});
  }
  std::map<std::string, std::string> groups;
  for (const Column& column : workspace.plan.of(spec).inputs.features()) groups[column.name] = column.group;
  for (Index term = 0; term < std::ssize(support.terms()); ++term) {
    const std::string& feature = support.features()[term];
    terms.add_row({.people = support.people(), .group = support.people_with(term)},
                  {spec.name(), support.terms()[term], feature, groups[feature], ""});
  }
}

void add_schoenfeld_tests(const std::string& name, const FittedModel& model, ResultTable& table) {
  const ModelSupport support(model);
  const Index outcomes = std::ssize(support.outcomes());
  const Archive tests = model.read_archive("schoenfeld");
  for (Index k = 0; k < outcomes; ++k) {
    const auto add = [&](const Basis& basis, const std::string& term, double statistic, Index degrees) {
      table.add_row(
          basis,
          {name, support.outcomes()[k], term, statistic, degrees,
           statistic >= 0 ? chi_squared_p(statistic, static_cast<double>(degrees)) : not_a_number, ""});
    };
    // The joint test's degrees of freedom reveal whether the few people with a rare term were at risk, so its
    // row rests on the rarest term.
    Basis of_all = support.of_outcome(k);
    for (Index term = 0; term < std::ssize(support.terms()); ++term) {
      add(support.of_term(term, k), support.terms()[term],
          tests.get<double>("chi_squared")[term * outcomes + k], 1);
      of_all.group = smallest_of({of_all.group, support.people_with(term)});
    }
    add(of_all, "(all terms)", tests.get<double>("global")[k], tests.get<Index>("degrees")[k]);
  }
}

void add_trials(const FittedModel& model, const ModelSupport& support, ResultTable& table) {
  const Archive search = model.read_archive("search");
  for (std::size_t row = 0; row < search.get<Index>("trial").size(); ++row) {
    table.add_row({.people = support.people()},
                  {model.name(), search.get<Index>("trial")[row], search.get<Index>("fold")[row],
                   search.get<Index>("round")[row], search.get<double>("budget")[row],
                   search.get<std::string>("settings")[row], search.get<double>("c_index")[row],
                   search.get<std::string>("status")[row]});
  }
}

void add_selection(const FittedModel& model, const ModelSupport& support, ResultTable& table) {
  const auto shares = model.read<double>("refits/selected_share");
  const Index refits = model.read<Index>("refits/count").at(0);
  for (Index term = 0; term < std::ssize(support.terms()); ++term) {
    table.add_row({.people = support.people(), .group = support.people_with(term)},
                  {model.name(), support.terms()[term], shares[term], refits});
  }
}

}  // namespace

void write_model_tables(const Workspace& workspace) {
  std::map<std::string, std::filesystem::path> reported;
  for (const ModelSpec& spec : workspace.study.models) reported[spec.name()] = update_ratios(workspace, spec);
  for (const ModelSpec& spec : workspace.study.models) update_period_ratios(workspace, spec);
  workspace.world.on_root([&] {
    using enum ColumnType;
    Gate gate = gate_of(workspace.study);
    const auto table = [&](const char* name, std::vector<TableColumn> columns) -> ResultTable& {
      columns.insert(columns.begin(), {"model", text});
      return gate.table(name, std::move(columns)).keep_if_empty();
    };
    ResultTable& models = table("models", {{"type", text},
                                           {"terms", integer},
                                           {"outcomes", integer},
                                           {"training", count},
                                           {"validation", count},
                                           {"left_out", count}});
    ResultTable& outcomes =
        table("model_outcomes", {{"outcome", text}, {"people", count}, {"events", count}, {"note", note}});
    ResultTable& terms =
        table("model_terms", {{"term", text}, {"feature", text}, {"group", text}, {"note", note}});
    ResultTable& notes =
        table("fit_notes", {{"fold", integer}, {"outcome", text}, {"term", text}, {"note", note}});
    RatioTables ratios(workspace, gate);
    ResultTable& proportional = table("proportional_hazards", {{"outcome", text},
                                                               {"term", text},
                                                               {"chi_squared", coefficient},
                                                               {"degrees", coefficient},
                                                               {"p", coefficient},
                                                               {"note", note}});
    ResultTable& over_time = schoenfeld_curve_table(gate);
    ResultTable& trials = table("search_trials", {{"trial", integer},
                                                  {"fold", integer},
                                                  {"round", integer},
                                                  {"budget", number},
                                                  {"settings", text},
                                                  {"validation_c_index", estimate},
                                                  {"status", verdict}});
    ResultTable& selection =
        table("selection", {{"term", text}, {"selected_share", estimate}, {"refits", integer}});
    const Index offered =
        std::ssize(workspace.split.training(Split::no_fold)) + std::ssize(workspace.split.validation());
    for (const ModelSpec& spec : workspace.study.models) {
      const FittedModel model(workspace.model_path(spec.name()));
      const ModelSupport support(model);
      const Index training = support.people(), validation = model.training().validation_participants;
      models.add_row({.people = offered},
                     {spec.name(), spec.type(), std::ssize(support.terms()), std::ssize(support.outcomes()),
                      training, validation, offered - training - validation});
      add_outcomes_and_terms(workspace, spec, support, outcomes, terms);
      for (TableEdition& edition : notes.editions()) {
        if (spec.predicts_outcomes()) add_notes(workspace, model, edition);
      }
      if (spec.model().traits().hazard_ratios) {
        const FittedModel estimates(reported.at(spec.name()));
        ratios.add(model, estimates);
        if (estimates.has("schoenfeld")) add_schoenfeld_tests(spec.name(), estimates, proportional);
        add_schoenfeld_curves(spec.name(), estimates, over_time);
      }
      if (model.has("search")) add_trials(model, support, trials);
      if (model.has("refits")) add_selection(model, support, selection);
    }
    add_period_ratios(workspace, gate);
    gate.publish();
  });
}

}  // namespace pansurv
