#include "analyses/risk/equation.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace pansurv {
namespace {

constexpr Index most_equation_terms = 200;

/// A score as a sum over terms in their own units, each less its centre.
struct LinearScore {
  LinearScore(const Archive& preprocessing, const Archive& state)
      : names(preprocessing.get<std::string>("terms/name")),
        centres(preprocessing.get<double>("terms/mean")),
        coefficients(state.matrix<Matrix<double>>("weights")),
        offsets(state.has("offsets") ? state.get<double>("offsets")
                                     : std::vector<double>(coefficients.cols())),
        formulas(names.size()) {
    const auto& deviations = preprocessing.get<double>("terms/deviation");
    for (Index t = 0; t < coefficients.rows(); ++t)
      coefficients.row(t) *= deviations[t] > 0 ? 1 / deviations[t] : 0;
    if (preprocessing.has("formula/knots")) spell_out_splines(preprocessing);
  }

  void spell_out_splines(const Archive& preprocessing) {
    const auto& columns = preprocessing.get<std::string>("formula/columns/name");
    const Index plain = std::ssize(preprocessing.get<double>("formula/fill"));
    for (std::size_t t = 0; t < names.size(); ++t) {
      const Index added = preprocessing.get<int>("terms/column")[t] - plain;
      if (added < 0) continue;
      const int* parts = &preprocessing.get<int>("formula/parts")[4 * added];
      if (parts[2] >= 0) continue;
      const double* knots = &preprocessing.get<double>("formula/knots")[4 * added];
      const auto cube = [&](int k) {
        return fmt::format("max({} - {:.10g}, 0)^3", columns[parts[0]], knots[k]);
      };
      const double last_span = knots[3] - knots[2];
      formulas[t] = fmt::format("({} - {:.10g} * {} + {:.10g} * {}) / {:.10g}", cube(1),
                                (knots[3] - knots[1]) / last_span, cube(2), (knots[2] - knots[1]) / last_span,
                                cube(3), (knots[3] - knots[0]) * (knots[3] - knots[0]));
    }
  }

  Index terms_of(Index k) const { return (coefficients.col(k).array().abs() > 0).count(); }

  std::vector<std::string> names;
  std::vector<double> centres;
  Matrix<double> coefficients;  ///< [terms, scores]
  std::vector<double> offsets;
  std::vector<std::string> formulas;
};

class EquationWriter {
 public:
  EquationWriter(const EquationSource& source, ResultTable& table) : source_(&source), table_(&table) {}

  /// Column `column` of the score, with the hazards in place `place`. `basis_of` gives a term's.
  void add_hazard(const std::string& outcome, const LinearScore& score, Index column, Index place,
                  const Basis& basis, const std::function<Basis(Index term)>& basis_of) const {
    const ScoreRule& rule = source_->hazards.rules[place];
    for (Index t = 0; t < score.coefficients.rows() && rule.slope != 0; ++t) {
      if (score.coefficients(t, column) == 0) continue;
      for (TableEdition& edition : table_->editions()) {
        Basis of_term = basis_of(t);
        // Whether a rare term has a coefficient at all depends on its few people's diagnoses.
        of_term.listed = !edition.shows({.people = of_term.group});
        edition.add_row(
            of_term, {source_->model.name(), outcome, "coefficient", score.names[t], "", not_a_number,
                      rule.slope * score.coefficients(t, column), score.centres[t], score.formulas[t], ""});
      }
    }
    const double offset = rule.slope == 0 ? 0 : score.offsets[column];
    if (rule.slope != 0 && std::isfinite(rule.low)) {
      add_value(basis, outcome, "lowest", rule.slope * (rule.low - offset));
      add_value(basis, outcome, "highest", rule.slope * (rule.high - offset));
    }
    for (std::size_t s = 0; s < source_->hazards.strata.size(); ++s)
      add_baseline(within_stratum(basis, place, s), outcome, source_->hazards.strata[s],
                   source_->hazards.baselines[place][s], std::exp(rule.slope * offset));
  }

  void add_value(const Basis& basis, const std::string& outcome, const char* part, double value) const {
    table_->add_row(
        basis, {source_->model.name(), outcome, part, "", "", not_a_number, value, not_a_number, "", ""});
  }

 private:
  /// A stratum's hazard times its people gives back its events, also when the hazard is smoothed.
  Basis within_stratum(Basis basis, Index place, std::size_t stratum) const {
    const Hazards& hazards = source_->hazards;
    if (hazards.strata.size() == 1) return basis;
    // A stratum whose size was not stored may be a single person.
    if (hazards.stratum_counts.empty()) return {.people = 1};
    const Index* const counts = &hazards.stratum_counts.at(2 * (place * hazards.strata.size() + stratum));
    basis.group = counts[0];
    basis.cell = smallest_of({basis.cell, counts[1], counts[0] - counts[1]});
    return basis;
  }

  /// The horizons are enough, unless the span depends on a person's age or death competes along it.
  std::set<double> years_for(const BaselineHazard& baseline) const {
    std::set<double> years;
    if (source_->hazards.scale == TimeScale::age) {
      const auto last =
          static_cast<int>(std::clamp(std::ceil(baseline.last_exit / days_per_year), 0.0, 150.0));
      const auto first = static_cast<int>(std::clamp(baseline.first_entry / days_per_year, 0.0, 151.0));
      for (int age = first; age <= last; ++age) years.insert(age);
      return years;
    }
    const int steps = source_->hazards.has_hazard_of_death() ? 5 : 1;
    for (const double horizon : source_->horizons) {
      if ((1 - horizon_slack) * horizon * days_per_year > baseline.last_exit) continue;
      for (int step = 1; step < steps; ++step) years.insert(horizon * step / steps);
      years.insert(horizon);
    }
    return years;
  }

  void add_baseline(const Basis& basis, const std::string& outcome, const std::string& stratum,
                    const BaselineHazard& baseline, double factor) const {
    for (TableEdition& edition : table_->editions()) {
      Index events_shown = 0;
      for (const double years : years_for(baseline)) {
        // The rise since the last shown row gives back the number of events in between. Each event time has
        // at least one.
        const Index events =
            std::ranges::upper_bound(baseline.times, years * days_per_year) - baseline.times.begin();
        Basis of_row = basis;
        of_row.cell = smallest_of({basis.cell, events - events_shown});
        of_row.listed = true;
        if (!edition.shows(of_row)) continue;
        events_shown = events;
        edition.add_row(of_row,
                        {source_->model.name(), outcome,
                         source_->hazards.scale == TimeScale::age ? "hazard_by_age" : "hazard_by_time", "",
                         stratum, years, factor * baseline.at(years * days_per_year), not_a_number, "", ""});
      }
    }
  }

  const EquationSource* source_;
  ResultTable* table_;
};

}  // namespace

ResultTable& equation_table(Gate& gate) {
  using enum ColumnType;
  return gate.table("equation", {{"model", text},
                                 {"outcome", text},
                                 {"part", text},
                                 {"term", text},
                                 {"stratum", text},
                                 {"years", number},
                                 {"value", coefficient},
                                 {"centre", estimate},
                                 {"formula", verdict},
                                 {"note", note}});
}

void add_equation(const EquationSource& source, ResultTable& table) {
  const Hazards& hazards = source.hazards;
  if (!source.model.spec().model().traits().hazard_ratios || source.model.has("replicates/1/state")) return;
  const LinearScore score(source.model.preprocessing(), source.model.state());
  const EquationWriter writer(source, table);
  const Index death = hazards.has_hazard_of_death() ? source.risk_file.scalar<Index>("death/column") : -1;
  const bool auxiliary = death >= 0 && source.risk_file.has("death/state/weights");
  bool needs_death = false;
  const auto add_own = [&](Index k) {
    writer.add_hazard(source.support.outcomes()[k], score, k, k, source.bases[k],
                      [&](Index t) { return source.support.of_term(t, k); });
  };
  for (Index k = 0; k < hazards.outcomes(); ++k) {
    if (std::isnan(hazards.rules[k].slope) || score.terms_of(k) > most_equation_terms ||
        (auxiliary && k == death))
      continue;
    add_own(k);
    if (hazards.death_shares[k] == 0) continue;
    writer.add_value(source.bases[k], source.support.outcomes()[k], "death_share", hazards.death_shares[k]);
    needs_death = true;
  }
  if (!auxiliary || !needs_death) return;
  const LinearScore of_death(source.risk_file.under("death/preprocessing"),
                             source.risk_file.under("death/state"));
  const Basis basis{
      .people = source.support.people(),
      .cell = source.risk_file.has("events") ? source.risk_file.get<Index>("events").at(death) : 1};
  writer.add_hazard(source.death, of_death, 0, hazards.outcomes(), basis, [&](Index t) {
    // The deaths on either side of a term are not counted. They are taken as its share of all the deaths.
    Basis of_term = basis;
    of_term.group = source.support.people_with(of_death.names[t]);
    if (of_term.group != not_counted)
      of_term.cell = std::max<Index>(1, basis.cell * of_term.group / basis.people);
    return of_term;
  });
}

}  // namespace pansurv
