#include "commands/analyses.hpp"

#include "description/description_step.hpp"
#include "discovery/discovery_step.hpp"
#include "discovery/scan_step.hpp"
#include "explain/explain_step.hpp"

namespace pansurv {

const std::vector<Analysis>& analyses() {
  static const std::vector<Analysis> all = {description_analysis(), explain_analysis(), scan_analysis(),
                                            discovery_analysis()};
  return all;
}

}  // namespace pansurv
