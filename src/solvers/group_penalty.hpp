#pragma once

#include "core/arrays.hpp"
#include "parallel/communicator.hpp"
#include "solvers/secant_hessian.hpp"

namespace pansurv {

/// The L2,1 penalty: lambda times the sum, over features, of the norm of a feature's coefficients.
/// Matrices have a row for each of this rank's outcomes and a column for each feature. All is collective.
class GroupPenalty {
 public:
  GroupPenalty(Communicator comm, double lambda) : comm_(std::move(comm)), lambda_(lambda) {}

  /// Of each column, over all ranks.
  Eigen::RowVectorXd norms(const Matrix<double>& values) const;
  double value(const Matrix<double>& coefficients) const { return lambda_ * norms(coefficients).sum(); }
  /// For each feature, the distance from meeting the optimality (KKT) conditions, over lambda.
  Eigen::RowVectorXd violations(const Matrix<double>& coefficients, const Matrix<double>& gradient) const;

  /// Minimises gradient . d + damping/2 d' H d + penalty(start + d) until its own KKT residual is about
  /// `tolerance`, and returns start + d. This costs no pass over the data.
  Matrix<double> minimise_model(const Matrix<double>& start, const Matrix<double>& gradient,
                                const SecantHessian& hessian, double damping, double tolerance) const;

 private:
  Matrix<double> shrink(Matrix<double> pulls, const Vector<double>& steepness,
                        Eigen::RowVectorXd& radii) const;

  Communicator comm_;
  double lambda_;
};

}  // namespace pansurv
