#pragma once

#include "workflow/analysis.hpp"

namespace pansurv {

/// [describe]: baseline characteristics, completeness, and the scores' correlations and event rates.
Analysis description_analysis();

}  // namespace pansurv
