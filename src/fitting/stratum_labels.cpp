#include "fitting/stratum_labels.hpp"

#include <algorithm>

#include "fitting/selection.hpp"
#include "survival/ordering.hpp"

namespace pansurv {

std::vector<int> places_among(const std::vector<std::string>& known, const std::vector<std::string>& labels) {
  std::vector<int> numbers;
  for (const std::string& label : labels) {
    const auto found = std::ranges::lower_bound(known, label);
    numbers.push_back(found != known.end() && *found == label ? static_cast<int>(found - known.begin()) : -1);
  }
  return numbers;
}

std::vector<std::string> stratum_labels(const Cohort& cohort, std::span<const Index> rows,
                                        const std::vector<std::string>& columns) {
  std::vector<std::string> labels(rows.size());
  std::vector<double> values(rows.size());
  for (const std::string& name : columns) {
    const Index column = cohort.outline().column_named(name, "a model's strata");
    cohort.read_columns(rows, {&column, 1}, values.data());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      labels[i] += (&name == &columns.front() ? "" : "\t") + cell_text(cohort.columns()[column], values[i]);
    }
  }
  return labels;
}

std::vector<std::string> distinct_labels(const Communicator& comm, std::vector<std::string> labels) {
  sort_distinct(labels);
  labels = comm.gather_all(labels);
  sort_distinct(labels);
  return labels;
}

}  // namespace pansurv
