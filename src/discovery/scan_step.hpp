#pragma once

#include "workflow/analysis.hpp"

namespace pansurv {

/// [scan.NAME]: every feature against every outcome.
Analysis scan_analysis();

}  // namespace pansurv
