#include "models/trees/raw_terms.hpp"

#include <numeric>

namespace pansurv {

void use_raw_terms(const std::vector<Column>& features, Archive& preprocessing) {
  std::vector<std::string> names;
  names.reserve(features.size());
  for (const Column& feature : features) names.push_back(feature.name);
  std::vector<int> columns(features.size());
  std::iota(columns.begin(), columns.end(), 0);
  preprocessing.take("terms");
  preprocessing.put("terms/name", names);
  preprocessing.put("terms/column", columns);
  const std::map<std::string, double> unchanged{
      {"fill", not_a_number}, {"level", not_a_number}, {"mean", 0}, {"deviation", 1}, {"imputed_share", 0}};
  for (const auto& entry : unchanged)
    preprocessing.put("terms/" + entry.first, std::vector(features.size(), entry.second));
}

}  // namespace pansurv
