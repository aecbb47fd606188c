#pragma once

#include "solvers/design.hpp"
#include "solvers/linear_loss.hpp"
#include "solvers/term_covariance.hpp"

namespace pansurv {

/// Weighted sums, over the people of all ranks, of the products of some of a design's features.
class DesignMoments {
 public:
  /// `weights` has one for each of this rank's people. The design has no changes. Collective.
  template <class T>
  DesignMoments(const Communicator& comm, const Design<T>& design, const std::vector<Index>& features,
                std::span<const float> weights);

  /// The sums of weight x x', or else those about the features' weighted means.
  LinearLoss::Curvature curvature(bool about_means) const;

 private:
  Eigen::RowVectorXd usual_;  ///< the sums below are of the steps from these values
  Matrix<double> products_;
  Eigen::RowVectorXd sums_;
  Eigen::RowVectorXd cubes_;
  double total_ = 0;
};

/// Covers the design's dense features, and the commonest of its sparse ones. Collective.
template <class T>
TermCovariance covariance_of(const Communicator& comm, const Design<T>& design);

}  // namespace pansurv
