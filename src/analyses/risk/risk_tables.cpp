#include <cmath>

#include "analyses/risk/references.hpp"
#include "analyses/risk/risk_fit.hpp"
#include "analyses/risk/risk_step.hpp"
#include "fitting/fitted_model.hpp"
#include "fitting/selection.hpp"
#include "plan/study_gate.hpp"

namespace pansurv {
namespace {

void add_basis_risks(const Workspace& workspace, const std::string& model, ResultTable& by_outcome,
                     ResultTable& by_category) {
  const auto names = FittedModel(workspace.model_path(model)).outcomes();
  const std::vector<Index> outcomes = outcomes_named(workspace.cohort, names);
  const Archive basis = Hdf5File::open(risk_path(workspace, model, Split::no_fold)).read_archive("basis");
  const std::vector<double>& horizons = workspace.study.evaluate.horizons;
  const std::vector<std::string> bands = age_band_names(workspace.study.evaluate.age_bands);
  const auto& people = basis.get<Index>("people");
  const auto& risks = basis.get<double>("risk");
  const auto& cuts = basis.get<double>("cuts");
  const auto training_events = FittedModel(workspace.model_path(model)).training().events;
  for (std::size_t e = 0; e < by_outcome.editions().size(); ++e) {
    struct Total {
      Index outcomes = 0, people = not_counted;
      double risk = 0;
    };
    std::map<std::tuple<std::string, double, std::size_t>, Total> totals;  // by category, horizon and band
    for (std::size_t cell = 0; cell < risks.size(); ++cell) {
      if (people[cell] == 0) continue;
      const std::size_t band = cell % bands.size(), k = cell / bands.size() / horizons.size();
      const double horizon = horizons[cell / bands.size() % horizons.size()];
      // Mean risks add up to about the events that the model learnt from.
      const Basis rests_on{.people = people[cell], .cell = training_events[k]};
      by_outcome.editions()[e].add_row(
          rests_on, {model, names[k], horizon, bands[band], people[cell], risks[cell], cuts[3 * cell],
                     cuts[3 * cell + 1], cuts[3 * cell + 2], ""});
      if (!by_outcome.editions()[e].shows(rests_on)) continue;
      const std::string& category = workspace.cohort.outcomes()[outcomes[k]].category;
      Total& total = totals[{category.empty() ? "none" : category, horizon, band}];
      total = {total.outcomes + 1, std::min(total.people, people[cell]), total.risk + risks[cell]};
    }
    for (const auto& [key, total] : totals) {
      const auto& [category, horizon, band] = key;
      by_category.editions()[e].add_row({.people = total.people},
                                        {model, category, horizon, bands[band], total.outcomes,
                                         total.risk / static_cast<double>(total.outcomes), total.risk});
    }
  }
}

}  // namespace

void write_risk_tables(const Workspace& workspace) {
  workspace.world.on_root([&] {
    using enum ColumnType;
    Gate gate = gate_of(workspace.study);
    ResultTable& by_outcome = gate.table("basis_risk", {{"model", text},
                                                        {"outcome", text},
                                                        {"horizon", number},
                                                        {"age_band", text},
                                                        {"people", count},
                                                        {"basis_risk", estimate},
                                                        {"low_up_to", estimate},
                                                        {"median", estimate},
                                                        {"high_above", estimate},
                                                        {"note", note}});
    ResultTable& by_category = gate.table("risk_by_age", {{"model", text},
                                                          {"category", text},
                                                          {"horizon", number},
                                                          {"age_band", text},
                                                          {"outcomes", integer},
                                                          {"mean_risk", estimate},
                                                          {"summed_risk", estimate}});
    for (const ModelSpec& spec : workspace.study.models) {
      if (workspace.study.evaluate.personal && spec.predicts_outcomes())
        add_basis_risks(workspace, spec.name(), by_outcome, by_category);
    }
    gate.publish();
  });
}

}  // namespace pansurv
