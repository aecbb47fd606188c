#include "analyses/evaluation/curve_tables.hpp"

#include <algorithm>
#include <cmath>

#include "analyses/evaluation/curves.hpp"
#include "analyses/evaluation/hazard_ratios.hpp"
#include "analyses/evaluation/smooth_calibration.hpp"
#include "metrics/incidence.hpp"

namespace pansurv {

CurveTables::CurveTables(Gate& gate, const EvaluateOptions& options) : options_(options) {
  using enum ColumnType;
  calibration_ = &evaluation_table(gate, "calibration",
                                   {{"outcome", text},
                                    {"horizon", number},
                                    {"tenth", integer},
                                    {"people", count},
                                    {"expected", estimate},
                                    {"observed", estimate},
                                    {"lower", estimate},
                                    {"upper", estimate},
                                    {"tenths_pooled", integer},
                                    {"reason", note}});
  smooth_curves_ = &evaluation_table(gate, "calibration_curve",
                                     {{"outcome", text},
                                      {"horizon", number},
                                      {"predicted", estimate},
                                      {"observed", estimate},
                                      {"lower", estimate},
                                      {"upper", estimate}});
  smooth_indices_ = &evaluation_table(gate, "calibration_indices",
                                      {{"outcome", text},
                                       {"horizon", number},
                                       {"people", count},
                                       {"events", count},
                                       {"ici", estimate},
                                       {"e50", estimate},
                                       {"e90", estimate},
                                       {"e_max", estimate},
                                       {"reason", note}});
  tertile_curves_ = &evaluation_table(gate, "tertile_curves",
                                      {{"outcome", text},
                                       {"tertile", text},
                                       {"years", number},
                                       {"at_risk", count},
                                       {"survival", estimate},
                                       {"survival_lower", estimate},
                                       {"survival_upper", estimate},
                                       {"incidence", estimate},
                                       {"incidence_lower", estimate},
                                       {"incidence_upper", estimate}});
  hazard_ratios_ = &evaluation_table(gate, "score_hazard_ratios",
                                     {{"outcome", text},
                                      {"scale", text},
                                      {"term", text},
                                      {"events", count},
                                      {"ratio", estimate},
                                      {"lower", estimate},
                                      {"upper", estimate},
                                      {"p", estimate},
                                      {"log_rank_p", estimate},
                                      {"reason", note}});
}

void CurveTables::add(const EvaluationBasis& basis) {
  const Archive& findings = basis.evaluation().findings;
  if (findings.has("calibration/people")) {
    for (TableEdition& edition : calibration_->editions()) add_calibration(basis, edition);
    add_smooth_calibration(basis);
  }
  if (!findings.has("tertiles/years")) return;
  for (TableEdition& edition : tertile_curves_->editions()) add_tertile_curves(basis, edition);
  add_hazard_ratios(basis);
}

void CurveTables::add_calibration(const EvaluationBasis& basis, TableEdition& edition) const {
  const Evaluation& e = basis.evaluation();
  const auto& people = e.findings.get<Index>("calibration/people");
  const auto& events = e.findings.get<Index>("calibration/events");
  const auto& weights = e.findings.get<double>("calibration/weight");
  const auto& expected = e.findings.get<double>("calibration/expected");
  const auto& observed = e.findings.get<double>("calibration/observed");
  const auto& errors = e.findings.get<double>("calibration/observed_error");
  const std::string correlation = "calibration/observed_correlation";
  const double* correlations =
      e.findings.has(correlation) ? e.findings.get<double>(correlation).data() : nullptr;
  const Index horizons = std::ssize(options_.horizons);
  if (!edition.shows({.people = e.members})) return;
  for (Index curve = 0; curve * calibration_groups < std::ssize(people); ++curve) {
    const Index first = curve * calibration_groups;
    for (const Range tenths : edition.pools(std::span(events).subspan(first, calibration_groups))) {
      Basis pool = basis.of(curve / horizons, curve % horizons);
      pool.people = pool.events = 0;
      double total = 0;
      for (Index i = first + tenths.begin; i < first + tenths.end; ++i) {
        pool.people += people[i];
        pool.events += events[i];
        total += weights[i];
      }
      if (pool.people == 0) continue;
      double mean_risk = 0, risk = 0, variance = 0;
      for (Index i = first + tenths.begin; i < first + tenths.end; ++i) {
        if (people[i] == 0) continue;
        const double share = weights[i] / total;
        mean_risk += share * expected[i];
        risk += share * observed[i];
        variance += share * share * errors[i] * errors[i];
        // A cluster can have members in several of the pooled tenths.
        for (Index j = first + tenths.begin; j < i && correlations != nullptr; ++j) {
          if (people[j] == 0) continue;
          variance += 2 * correlations[i * calibration_groups + j - first] * share * errors[i] * weights[j] /
                      total * errors[j];
        }
      }
      const Quantity point{risk, std::sqrt(variance), static_cast<double>(pool.people)};
      const std::array<double, 2> ends = Probability{risk, point.standard_error}.interval();
      edition.add_row(pool, {e.model, e.subset, e.outcomes[curve / horizons].name,
                             options_.horizons[curve % horizons], tenths.end, pool.people, mean_risk, point,
                             point.at(ends[0]), point.at(ends[1]), tenths.size(), ""});
    }
  }
}

void CurveTables::add_smooth_calibration(const EvaluationBasis& basis) {
  const Evaluation& e = basis.evaluation();
  const auto& predicted = e.findings.get<double>("calibration/smooth/predicted");
  const auto& observed = e.findings.get<double>("calibration/smooth/observed");
  const auto& ends = e.findings.get<double>("calibration/smooth/observed_interval");
  const auto& indices = e.findings.get<double>("calibration/smooth/indices");
  const Index horizons = std::ssize(options_.horizons), points = SmoothCalibration::points;
  for (Index curve = 0; curve * points < std::ssize(predicted); ++curve) {
    const Index k = curve / horizons, h = curve % horizons;
    Basis rests_on = basis.of(k, h);
    const std::string why =
        !std::isnan(indices[4 * curve]) ? ""
        : rests_on.events < std::max<Index>(SmoothCalibration::fewest_cases, options_.min_events)
            ? "too few cases for a smooth curve"
            : reason_texts[static_cast<std::size_t>(Reason::not_estimable)];
    smooth_indices_->add_row(
        rests_on,
        {e.model, e.subset, e.outcomes[k].name, options_.horizons[h], rests_on.people, rests_on.events,
         indices[4 * curve], indices[4 * curve + 1], indices[4 * curve + 2], indices[4 * curve + 3], why});
    rests_on.listed = true;
    for (Index i = curve * points; i < (curve + 1) * points && !std::isnan(observed[i]); ++i) {
      smooth_curves_->add_row(rests_on, {e.model, e.subset, e.outcomes[k].name, options_.horizons[h],
                                         predicted[i], observed[i], ends[2 * i], ends[2 * i + 1]});
    }
  }
}

void CurveTables::add_tertile_curves(const EvaluationBasis& basis, TableEdition& edition) const {
  const Evaluation& e = basis.evaluation();
  const auto& years = e.findings.get<double>("tertiles/years");
  const auto& at_risk = e.findings.get<Index>("tertiles/at_risk");
  const auto& events = e.findings.get<Index>("tertiles/events_so_far");
  struct Curve {
    const std::vector<double>&values, &errors, &ends;
  };
  const auto stored = [&](const std::string& name) {
    return Curve{e.findings.get<double>(name), e.findings.get<double>(name + "_error"),
                 e.findings.get<double>(name + "_interval")};
  };
  const Curve survival = stored("tertiles/survival"), incidence = stored("tertiles/incidence");
  for (std::size_t curve = 0; curve * years.size() < at_risk.size(); ++curve) {
    const auto k = static_cast<Index>(curve / tertile_names.size());
    const auto people =
        static_cast<double>(std::ranges::max(std::span(at_risk).subspan(curve * years.size(), years.size())));
    Index events_shown = 0;
    for (std::size_t y = 0; y < years.size(); ++y) {
      const std::size_t i = curve * years.size() + y;
      // A step's height times the number at risk is its events, so a step waits until it has enough.
      const Basis step{.people = at_risk[i],
                       .group = e.members,
                       .cell = events[i] - events_shown,
                       .remainder = basis.of(k, -1).remainder,
                       .listed = true};
      TableRow row{e.model,  e.subset,  e.outcomes[k].name, tertile_names[curve % tertile_names.size()],
                   years[y], at_risk[i]};
      bool has_value = false;
      for (const Curve* kind : {&survival, &incidence}) {
        const Quantity point{kind->values[i], kind->errors[i], events[i] > 0 ? people : not_a_number};
        row.insert(row.end(), {point, point.at(kind->ends[2 * i]), point.at(kind->ends[2 * i + 1])});
        has_value = has_value || !std::isnan(edition.shown(step, point));
      }
      if (!has_value) continue;
      edition.add_row(step, row);
      events_shown = events[i];
    }
  }
}

void CurveTables::add_hazard_ratios(const EvaluationBasis& basis) {
  const Evaluation& e = basis.evaluation();
  const auto& p = e.findings.get<double>("tertiles/hazard_ratio_p");
  const auto& log_rank_p = e.findings.get<double>("tertiles/log_rank_p");
  const auto& events = e.findings.get<Index>("tertiles/events");
  const Index terms = std::ssize(score_terms), tertiles = std::ssize(tertile_names);
  for (Index k = 0; k < std::ssize(e.outcomes); ++k) {
    for (Index t = 0; t < terms; ++t) {
      const MeasureRows ratio(basis, "tertiles/hazard_ratio", -1, t);
      Basis compared = ratio.basis(k);
      // The width of a tertile's interval gives its events and those of the lowest tertile.
      if (t + 1 < tertiles) compared.cell = smallest_of({events[k * tertiles], events[k * tertiles + t + 1]});
      hazard_ratios_->add_row(
          compared, {e.model, e.subset, e.outcomes[k].name, name_of(e.scale), score_terms[t], ratio.events(k),
                     ratio.estimate(k), ratio.lower_end(k), ratio.upper_end(k), p[k * terms + t],
                     log_rank_p[k], ratio.reason(k)});
    }
  }
}

}  // namespace pansurv
