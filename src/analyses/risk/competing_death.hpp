#pragma once

#include "analyses/risk/hazards.hpp"
#include "fitting/fit_result.hpp"
#include "fitting/workspace.hpp"

namespace pansurv {

/// The cohort's number of the outcome that competes with all others, or -1. Collective.
Index competing_death(const Workspace& workspace);
DeathRule death_rule_of(const Workspace& workspace, Index competing_death);

/// Warns if risks are asked for and no deaths end follow-up. Collective.
void note_if_death_cannot_compete(const Workspace& workspace);

/// Why a fit's scores of one outcome cannot stand for its hazard; empty if they can.
std::string flaw_of(const FitNotes& notes, const TrainingSummary& training, Index outcome);

struct AuxiliaryDeath {
  FitResult result;
  bool has_ridge;
};

/// For a model that has no sound fit of death: a Cox model of death on the same people and `terms`. It is
/// unpenalised only if there are enough deaths for that. Collective.
AuxiliaryDeath fit_auxiliary_death(const Workspace& workspace, const ModelSpec& spec, int fold,
                                   TimeScale scale, Index terms);

}  // namespace pansurv
