#include "analyses/prediction/prediction_tables.hpp"

#include <cmath>

#include "analyses/risk/equation.hpp"
#include "analyses/risk/recalibration.hpp"
#include "analyses/risk/risk_step.hpp"
#include "cohort/death.hpp"
#include "fitting/selection.hpp"
#include "plan/study_gate.hpp"

namespace pansurv {
namespace {

/// What each outcome's hazards rest on. After a recalibration, that is this cohort's events too.
std::vector<Basis> bases_of(const ModelSupport& support, const Hdf5File& risk_file) {
  const std::vector<Index> events =
      risk_file.has("events") ? risk_file.read<Index>("events") : std::vector<Index>();
  std::vector<Basis> bases;
  for (Index k = 0; k < std::ssize(support.outcomes()); ++k) {
    Basis& basis = bases.emplace_back(support.of_outcome(k));
    if (k < std::ssize(events)) basis.cell = smallest_of({events[k]});
  }
  return bases;
}

void add_calibration(const FittedModel& model, const ModelSupport& support, const std::vector<Basis>& bases,
                     const Hazards& hazards, const Hdf5File& risk_file, ResultTable& table) {
  if (!risk_file.has("terms")) return;
  const auto terms = risk_file.read<Index>("terms");
  const bool regression = model.spec().model().traits().hazard_ratios;
  for (Index k = 0; k < hazards.outcomes(); ++k) {
    const ScoreRule& rule = hazards.rules[k];
    const bool few = regression && bases[k].events < 10 * terms[k];
    table.add_row(bases[k],
                  {model.name(), support.outcomes()[k], bases[k].events, terms[k],
                   regression ? (few ? "no" : "yes") : "", rule.slope, std::string(name_of(rule.source)),
                   std::string(name_of(hazards.death_rule)), ""});
  }
}

void add_members(const FittedModel& model, ResultTable& table) {
  if (!model.has("blend/weights")) return;
  const ModelSupport support(model);
  const auto members = model.read<std::string>("blend/members");
  const auto weights = model.read<double>("blend/weights");
  const auto shares = model.read<double>("blend/shares");
  const Index outcomes = std::ssize(support.outcomes());
  for (Index k = 0; k < outcomes; ++k) {
    for (Index m = 0; m < std::ssize(members); ++m)
      table.add_row(support.of_outcome(k), {model.name(), support.outcomes()[k], members[m],
                                            weights[m * outcomes + k], shares[m * outcomes + k], ""});
  }
}

void add_missing_risks(const std::string& model, const Hdf5File& file, ResultTable& table) {
  if (!file.has("no_risk/people")) return;
  const auto outcomes = file.read<std::string>("outcomes");
  const auto horizons = file.read<double>("horizons");
  const auto counts = file.read<Index>("no_risk/people");
  const Index people = file.shape("id").at(0);
  for (Index cell = 0; cell < std::ssize(counts); ++cell) {
    const auto reason = static_cast<NoRisk>(cell % no_risk_kinds);
    if (counts[cell] == 0 || reason <= NoRisk::not_at_risk) continue;
    const Index place = cell / no_risk_kinds;
    // With all who are at risk, the count would give back the others: the prevalent cases.
    const Index others = counts[place * no_risk_kinds + static_cast<Index>(NoRisk::not_at_risk)];
    table.add_row(
        {.people = people, .cell = counts[cell], .remainder = smallest_of({others}), .listed = true},
        {model, outcomes[place / horizons.size()], horizons[place % horizons.size()],
         std::string(name_of(reason)), counts[cell], std::string(explanation_of(reason))});
  }
}

void add_input_flags(const std::string& model, const Hdf5File& file, ResultTable& table) {
  if (!file.has("flags/counts/people")) return;
  const Archive counts = file.read_archive("flags/counts");
  const auto& people = counts.get<Index>("people");
  for (std::size_t n = 0; n < people.size(); ++n) {
    table.add_row({.people = file.shape("id").at(0)}, {model, counts.get<std::string>("feature")[n],
                                                       counts.get<std::string>("flag")[n], people[n]});
  }
}

}  // namespace

void write_prediction_tables(const Workspace& workspace) {
  workspace.world.on_root([&] {
    using enum ColumnType;
    Gate gate = gate_of(workspace.study);
    ResultTable& calibration = gate.table("risk_calibration", {{"model", text},
                                                               {"outcome", text},
                                                               {"events", count},
                                                               {"terms", integer},
                                                               {"ten_events_per_term", verdict},
                                                               {"slope", estimate},
                                                               {"slope_from", verdict},
                                                               {"death", text},
                                                               {"note", note}});
    ResultTable& equation = equation_table(gate);
    ResultTable& missing = gate.table("missing_risks", {{"model", text},
                                                        {"outcome", text},
                                                        {"horizon", number},
                                                        {"reason", text},
                                                        {"people", count},
                                                        {"note", note}});
    ResultTable& flags =
        gate.table("input_flags", {{"model", text}, {"feature", text}, {"flag", text}, {"people", count}});
    ResultTable& members = gate.table("members", {{"model", text},
                                                  {"outcome", text},
                                                  {"member", text},
                                                  {"weight", estimate},
                                                  {"share", estimate},
                                                  {"note", note}});
    for (const ModelSpec& spec : workspace.study.models) {
      const bool applied = workspace.split.is_external();
      if (!applied) add_members(FittedModel(workspace.model_path(spec.name())), members);
      if (const std::filesystem::path path = workspace.predictions_path(spec.name());
          std::filesystem::exists(path)) {
        const Hdf5File file = Hdf5File::open(path);
        add_missing_risks(spec.name(), file, missing);
        add_input_flags(spec.name(), file, flags);
      }
      if (workspace.study.evaluate.horizons.empty() || !spec.predicts_outcomes() ||
          (applied && !recalibrates(workspace.study)))
        continue;
      const FittedModel model(workspace.model_path(spec.name()));
      const Hdf5File risk_file =
          Hdf5File::open(applied ? recalibrated_risk_path(workspace, spec.name(), Split::no_fold)
                                 : risk_path(workspace, spec.name(), Split::no_fold));
      const Archive stored = risk_file.read_archive();
      const Hazards hazards(stored);
      const ModelSupport support(model);
      const std::vector<Basis> bases = bases_of(support, risk_file);
      add_calibration(model, support, bases, hazards, risk_file, calibration);
      add_equation({model, support, bases, stored, hazards, workspace.study.evaluate.horizons,
                    name_of_death(workspace.cohort.outcomes())},
                   equation);
    }
    gate.publish();
  });
}

}  // namespace pansurv
