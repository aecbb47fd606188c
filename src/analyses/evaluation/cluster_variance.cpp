#include "analyses/evaluation/cluster_variance.hpp"

#include <cmath>
#include <numeric>

#include "solvers/sandwich.hpp"

namespace pansurv {

VarianceOf variance_over_clusters(const std::vector<double>& clusters) {
  Sandwich sandwich(Communicator::self(), clusters);
  std::vector<int> everyone(clusters.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  const double widening = widening_for_clusters(sandwich.effective_clusters(everyone));
  if (std::isnan(widening)) return {};
  return [sandwich = std::move(sandwich), widening](const Matrix<double>& influences) -> Matrix<double> {
    return widening * widening * sandwich.variance_of_sum(influences);
  };
}

}  // namespace pansurv
