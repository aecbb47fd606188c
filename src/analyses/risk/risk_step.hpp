#pragma once

#include "analyses/risk/hazards.hpp"
#include "fitting/workspace.hpp"

namespace pansurv {

/// Where the baseline hazards of the fit without `fold` are kept. Those of the model itself lie beside it.
std::filesystem::path risk_path(const Workspace& workspace, const std::string& model, int fold);

/// Writes the root's `stored` as the risk file of the fit without `fold`. Collective.
void publish_risk_file(const Workspace& workspace, const std::filesystem::path& path, Archive stored,
                       int fold, const Fingerprint& fingerprint);

/// With horizons, brings each fit's baseline hazards, cut-offs and basis risks up to date. They are a step of
/// their own so that new horizons need no new fit. Returns `model`, the model's fingerprint, with theirs
/// added. Collective.
Fingerprint update_risk(const Workspace& workspace, const ModelSpec& spec, const Fingerprint& model);

/// Writes basis_risk.csv and risk_by_age.csv, or removes them from a study without personal measures.
/// Collective.
void write_risk_tables(const Workspace& workspace);

}  // namespace pansurv
