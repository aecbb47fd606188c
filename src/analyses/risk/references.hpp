#pragma once

#include "analyses/risk/risk_fit.hpp"

namespace pansurv {

/// What risks are measured against, from the risks of `people`: "cutoffs" [outcome, horizon] and, with
/// `personal`, the datasets under "basis". Collective.
Archive fit_references(const Workspace& workspace, const RiskProblem& problem, const Hazards& hazards,
                       const Rows& people);

/// Bands start at `starts`, after a first one that has no lower end. An unknown age has the last to itself.
Index age_band_of(std::span<const double> starts, double age);
std::vector<std::string> age_band_names(std::span<const double> starts);

}  // namespace pansurv
