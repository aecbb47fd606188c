#pragma once

#include "analyses/explain/attributor.hpp"

namespace pansurv {

/// Explains a member of a blend by the inputs of its basis, and credits each input's part to its term.
std::unique_ptr<Attributor> view_attributor(const ViewForm& form, const Attributor::Setting& setting);

}  // namespace pansurv
