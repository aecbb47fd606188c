#include "analyses/coefficients/schoenfeld_table.hpp"

#include <cmath>

#include "features/term_groups.hpp"
#include "fitting/model_support.hpp"
#include "stats/statistics.hpp"

namespace pansurv {
namespace {

/// No coefficient of a spline is a ratio, not even that of its straight part.
std::vector<bool> terms_with_ratios(const FittedModel& file) {
  const std::vector<TermOrigin> origins = term_origins(file.term_names());
  std::set<int> curved;
  for (const TermOrigin& origin : origins) {
    if (origin.kind == TermOrigin::Kind::spline) curved.insert(origin.feature);
  }
  std::vector<bool> with_ratio;
  for (const TermOrigin& origin : origins)
    with_ratio.push_back(origin.kind == TermOrigin::Kind::interaction || !curved.contains(origin.feature));
  return with_ratio;
}

}  // namespace

ResultTable& schoenfeld_curve_table(Gate& gate) {
  using enum ColumnType;
  return gate.table("schoenfeld_curves", {{"model", text},
                                          {"outcome", text},
                                          {"term", text},
                                          {"scale", text},
                                          {"years", number},
                                          {"ratio", coefficient},
                                          {"lower", coefficient},
                                          {"upper", coefficient}});
}

void add_schoenfeld_curves(const std::string& model, const FittedModel& file, ResultTable& table) {
  constexpr Index most_pairs_in_full = 500;
  constexpr double failing_p = 0.05;
  if (!file.has("schoenfeld/curves/years")) return;
  const ModelSupport support(file);
  const Index outcomes = std::ssize(support.outcomes()), terms = std::ssize(support.terms());
  const Archive stored = file.read_archive("schoenfeld");
  const auto& years = stored.get<double>("curves/years");
  const std::vector<bool> with_ratio = terms_with_ratios(file);
  const std::string scale(name_of(file.time_scale()));
  for (Index k = 0; k < outcomes; ++k) {
    for (Index term = 0; term < terms; ++term) {
      const double p = chi_squared_p(stored.get<double>("chi_squared")[term * outcomes + k], 1);
      if (!with_ratio[term] || !(p < failing_p || terms * outcomes <= most_pairs_in_full)) continue;
      // A curve places its events in time, so each of its four coefficients needs enough of them.
      Basis basis = support.of_term(term, k);
      if (basis.cell != not_counted) basis.cell = std::max<Index>(1, basis.cell / 4);
      basis.listed = true;
      for (Index point = 0; point < std::ssize(years) / outcomes; ++point) {
        const Index cell = (point * terms + term) * outcomes + k;
        const double log_ratio = stored.get<float>("curves/log_ratio")[cell];
        const double margin = z_95 * stored.get<float>("curves/error")[cell];
        if (std::isnan(log_ratio)) continue;
        table.add_row(
            basis, {model, support.outcomes()[k], support.terms()[term], scale, years[point * outcomes + k],
                    std::exp(log_ratio), std::exp(log_ratio - margin), std::exp(log_ratio + margin)});
      }
    }
  }
}

}  // namespace pansurv
