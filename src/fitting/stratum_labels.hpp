#pragma once

#include "survival/strata.hpp"

namespace pansurv {

/// Each label's place among the ascending `known`, or -1.
std::vector<int> places_among(const std::vector<std::string>& known, const std::vector<std::string>& labels);

/// Each row's values in the columns, as one text. Not collective.
std::vector<std::string> stratum_labels(const Cohort& cohort, std::span<const Index> rows,
                                        const std::vector<std::string>& columns);

/// The labels that any rank has, ascending. Collective.
std::vector<std::string> distinct_labels(const Communicator& comm, std::vector<std::string> labels);

}  // namespace pansurv
