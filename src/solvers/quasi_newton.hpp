#pragma once

#include <Eigen/Cholesky>
#include <map>

#include "parallel/communicator.hpp"
#include "solvers/linear_loss.hpp"
#include "solvers/term_covariance.hpp"

namespace pansurv {

/// Minimises loss + ridge/2 |coefficients|^2 for many outcomes at once without forming their Hessians.
///
/// Each outcome has its own L-BFGS iteration, and they share the passes over the data. The features'
/// covariance, which every outcome's Hessian resembles, is the preconditioner. The iterations are split
/// over the ranks.
class QuasiNewton {
 public:
  struct Limits {
    double decrement;  ///< done when gradient' H^-1 gradient, twice the loss still to gain, is below this
    int passes;
  };
  struct Solution {
    Matrix<double> coefficients;  ///< a row for each outcome
    std::vector<double> loss;     ///< without the ridge
    std::vector<bool> converged;
    std::vector<double> first_loss{};  ///< at the start
  };

  QuasiNewton(Communicator comm, TermCovariance covariance, double ridge)
      : comm_(std::move(comm)), covariance_(std::move(covariance)), ridge_(ridge) {}
  QuasiNewton(Communicator comm, Matrix<float> covariance, double ridge)
      : QuasiNewton(std::move(comm), TermCovariance(std::move(covariance)), ridge) {}
  /// Starts from zero. Collective.
  Solution minimise(LinearLoss& loss, std::span<const Index> outcomes, Limits limits);

 private:
  void precondition(Matrix<float>& vectors, const std::vector<double>& curvatures);

  Communicator comm_;
  TermCovariance covariance_;
  double ridge_;
  /// Of covariance + 2^key I. Outcomes with a like ratio of ridge to curvature share one.
  std::map<int, Eigen::LLT<Eigen::MatrixXf>> factors_;
};

/// One outcome's fit while some terms are held at zero.
struct ReducedFit {
  Index outcome;
  const Eigen::RowVectorXd* optimum;  ///< with all the terms
  const Matrix<double>* covariance;  ///< the inverse Hessian there; terms without a variance stay as they are
  double loss;                       ///< there
  std::vector<Index> terms;
};

/// The least loss of each, or NaN if it was not found. A fit ends once its decrement is `tolerance` times its
/// likelihood ratio, or times 1 if that is less. They share their passes over the data. Collective.
std::vector<double> least_losses(LinearLoss& loss, std::span<const ReducedFit> fits, double tolerance);

}  // namespace pansurv
