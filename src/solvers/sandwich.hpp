#pragma once

#include <span>
#include <vector>

#include "core/arrays.hpp"
#include "parallel/communicator.hpp"

namespace pansurv {

/// Robust covariances, for people who may be alike within clusters. Every member is collective.
class Sandwich {
 public:
  /// `clusters` has a value for each of this rank's people, the same for a cluster on every rank. Someone
  /// with NaN is a cluster alone.
  Sandwich(Communicator comm, const std::vector<double>& clusters);

  /// From each person's share of the gradient, and the inverse of the Hessian.
  Matrix<double> covariance(const Matrix<double>& residuals, const Matrix<double>& bread) const;
  /// The same without the bread: the variance of the sum of everyone's `influences`.
  Matrix<double> variance_of_sum(const Matrix<double>& influences) const;
  /// Satterthwaite's count of the clusters that this rank's `cases` lie in, for which unequal clusters count
  /// as fewer. A cluster's size is its number of cases or, with a weight for each case, the sum of their
  /// squares.
  double effective_clusters(const std::vector<int>& cases, std::span<const double> weights = {}) const;
  /// Whether anyone has a cluster.
  bool has_clusters() const { return comm_.any(rows_ > 0); }

 private:
  /// Sums each person's value within their cluster, and returns the sum of the squares.
  double squares_of_sums(std::span<const double> values) const;

  Communicator comm_;
  /// The row that sums each person's cluster, or -1 if they are alone. Clusters that span ranks come first.
  std::vector<Index> row_of_;
  Index spanning_ = 0;
  Index rows_ = 0;
};

}  // namespace pansurv
