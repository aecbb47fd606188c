#pragma once

#include "cohort/cohort.hpp"
#include "storage/archive.hpp"

namespace pansurv {

/// Makes each feature one term, with its raw value: NaN if it is missing, and a category's level by number.
void use_raw_terms(const std::vector<Column>& features, Archive& preprocessing);

}  // namespace pansurv
