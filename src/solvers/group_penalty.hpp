#pragma once

#include <functional>

#include "core/arrays.hpp"
#include "parallel/communicator.hpp"
#include "solvers/secant_hessian.hpp"

namespace pansurv {

/// The L2,1 penalty: lambda times the sum, over features, of a factor times the norm of the feature's
/// coefficients. Matrices have a row for each of this rank's outcomes and a column for each feature. All is
/// collective.
class GroupPenalty {
 public:
  /// An unpenalised feature has the factor 0.
  GroupPenalty(Communicator comm, double lambda, const Eigen::RowVectorXd& factors);

  double value(const Matrix<double>& coefficients) const { return norms(coefficients).dot(thresholds_); }
  /// For each feature, the least lambda that would hold it at zero against this gradient.
  Eigen::RowVectorXd entry_lambdas(const Matrix<double>& gradient) const {
    return lambda_ * norms(gradient).cwiseQuotient(thresholds_);
  }
  /// For each feature, the distance from meeting the optimality (KKT) conditions, over lambda.
  Eigen::RowVectorXd violations(const Matrix<double>& coefficients, const Matrix<double>& gradient) const;

  /// Adds the gradient of a convex term of the model at some steps to the slopes.
  using Curve = std::function<void(const Matrix<float>& steps, Matrix<float>& slopes)>;
  /// Minimises gradient . d + damping/2 d' H d + curve(d) + penalty(start + d) until its own KKT residual is
  /// about `tolerance`, and returns start + d. This costs no pass over the data.
  Matrix<double> minimise_model(const Matrix<double>& start, const Matrix<double>& gradient,
                                const SecantHessian& hessian, double damping, const Curve& curve,
                                double tolerance) const;

 private:
  /// Of each column, over all ranks.
  Eigen::RowVectorXd norms(const Matrix<double>& values) const;
  Matrix<double> shrink(Matrix<double> pulls, const Vector<double>& steepness,
                        Eigen::RowVectorXd& radii) const;

  Communicator comm_;
  double lambda_;
  Eigen::RowVectorXd thresholds_;
};

}  // namespace pansurv
