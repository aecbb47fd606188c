#pragma once

#include <span>
#include <vector>

#include "metrics/incidence.hpp"

namespace pansurv {

/// The sandwich variance for people who lie in these `clusters`, widened if the clusters are few. It is empty
/// if there is no more than one, as among one centre's people, whose estimates are about that centre alone.
VarianceOf variance_over_clusters(const std::vector<double>& clusters);

/// The same for some `people`, each of whom has a place, `person`, in `clusters`. It is empty if that is.
template <class Person>
VarianceOf variance_over_clusters(const std::vector<Person>& people, std::span<const double> clusters) {
  if (clusters.empty()) return {};
  std::vector<double> own;
  own.reserve(people.size());
  for (const Person& one : people) own.push_back(clusters[one.person]);
  return variance_over_clusters(own);
}

}  // namespace pansurv
