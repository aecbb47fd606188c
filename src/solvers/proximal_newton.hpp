#pragma once

#include "solvers/case_terms.hpp"
#include "solvers/group_penalty.hpp"
#include "solvers/linear_loss.hpp"
#include "solvers/tao_shell.hpp"
#include "storage/archive.hpp"

namespace pansurv {

/// Minimises sum_k w_k loss_k(B[k,:]) + a GroupPenalty for one falling lambda after another, by
/// proximal Newton steps on a SecantHessian. Steps move only a working set of features, and a solution counts
/// once every feature passes the KKT check. Outcomes are split over the ranks. Every member is collective.
class ProximalNewton {
 public:
  /// Starts where only unpenalised features have coefficients. `tolerance` bounds the KKT residual, over
  /// lambda. The loss and the covariance must outlive this.
  ProximalNewton(const Communicator& comm, LinearLoss& loss, std::vector<double> task_weights,
                 Eigen::RowVectorXd factors, const TermCovariance& covariance, double tolerance);

  /// The smallest lambda at which that start is the solution.
  double largest_lambda() const { return largest_lambda_; }
  /// Returns whether it converged. Called again with the same lambda, it goes on.
  bool solve(double lambda, int most_steps = std::numeric_limits<int>::max());
  /// [outcomes, features], on every rank.
  Matrix<double> coefficients() const { return all_rows(coefficients_); }
  /// Over the data, so far.
  Index passes() const { return passes_; }

  Archive state();
  void restore(const Archive& state);

 private:
  template <class T>
  Matrix<T> all_rows(const Matrix<T>& mine) const;
  double weighted_loss(const Matrix<double>& coefficients, Matrix<double>& gradient);
  void iterate(double lambda, int most_steps);
  void admit(const Eigen::RowVectorXd& sizes, double threshold);
  void update_working_set();
  void step(double lambda, double residual, bool is_first);
  void fit_unpenalised();

  Communicator comm_;
  LinearLoss* loss_;
  std::vector<double> task_weights_;
  Eigen::RowVectorXd factors_;
  const TermCovariance* covariance_;
  Range mine_;
  TaoShell tao_;
  SecantHessian hessian_;
  CaseTerms case_terms_;

  std::vector<Index> working_;
  Matrix<double> coefficients_;
  Matrix<double> gradient_;
  bool whole_gradient_ = true;  ///< or only the working set's
  double weighted_loss_ = 0;    ///< at coefficients_
  Matrix<float> shares_;        ///< Evaluation::case_shares, at coefficients_
  Matrix<float> trial_shares_;  ///< the same at the point evaluated last
  /// By how much the local model missed the gradient over the first step at the last lambda.
  Matrix<double> drift_;
  double damping_ = 1;
  /// The KKT residual that the first step at the last lambda left.
  double first_residual_ = infinity;
  double largest_lambda_ = 0;
  double last_lambda_ = 0;
  Index passes_ = 0;
};

}  // namespace pansurv
