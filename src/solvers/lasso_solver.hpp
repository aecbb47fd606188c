#pragma once

#include "solvers/lasso_model.hpp"
#include "solvers/stall_watch.hpp"
#include "solvers/tao_shell.hpp"

namespace pansurv {

/// For outcome k, the sum over features p of factor_p (|z| + ridge z^2 / 2), where z = scale_kp B[k,p].
struct ElasticNet {
  Eigen::RowVectorXd factors;  ///< 0 for an unpenalised feature
  Matrix<double> scales;
  double ridge = 0;
};

/// Minimises w_k loss_k + lambda penalty_k for each outcome k, for one falling lambda after another.
///
/// Each outcome takes proximal Newton steps of its own on a LassoModel, and gets a true Hessian when those
/// are slow. The outcomes share their passes over the data, until every feature passes their KKT check. Every
/// member that changes anything is collective.
class LassoSolver {
 public:
  /// Starts where only unpenalised features have coefficients. `tolerance` bounds the KKT residual, over
  /// lambda. The loss, the penalty and the covariance must outlive this.
  LassoSolver(const Communicator& comm, LinearLoss& loss, const std::vector<double>& task_weights,
              const ElasticNet& penalty, const TermCovariance& covariance, double tolerance);

  /// Returns whether every outcome converged.
  bool solve(double lambda, int most_steps = std::numeric_limits<int>::max());
  bool converged(Index outcome) const { return courses_[outcome].residual <= tolerance_; }
  /// [outcomes, features].
  const Matrix<double>& coefficients() const { return coefficients_; }
  /// Likewise, of each outcome's own loss.
  const Matrix<double>& gradient() const { return gradient_; }
  double loss(Index outcome) const { return courses_[outcome].loss; }
  /// Multiplies each task weight by a factor. Zero takes an outcome out, and passes skip it.
  void reweigh(const std::vector<double>& factors);

 private:
  /// How one outcome stands. Every rank knows this, but only one uses the model.
  struct Course {
    LassoModel model;
    double weight = 0;
    double lambda = 0;  ///< over the weight
    double loss = 0;
    bool has_whole_gradient = true;  ///< or only that of the leading features
    LassoProblem problem{};
    double residual = 0;
    StallWatch watch{};
    bool is_stalled = false;
    double slow_steps = 0;  ///< since its last true Hessian
    bool has_moved = true;  ///< likewise
    bool wants_hessian = false;
  };

  bool is_mine(Index outcome) const { return outcome % comm_.size() == comm_.rank(); }
  Matrix<double> rows_of(const std::vector<Index>& outcomes) const;
  bool run(int most_steps);
  void examine(Index outcome);
  void evaluate_whole(const std::vector<Index>& outcomes);
  void admit(const std::vector<Index>& outcomes);
  void renew_hessians(const std::vector<Index>& outcomes);
  void step(const std::vector<Index>& outcomes, bool is_first);
  void judge_pace(Course& course, double residual_before) const;

  Communicator comm_;
  LinearLoss* loss_;
  const ElasticNet* penalty_;
  const TermCovariance* covariance_;
  TaoShell tao_;
  double tolerance_;
  std::vector<Course> courses_;
  std::vector<Index> open_;  ///< the outcomes that have weight
  Matrix<double> coefficients_;
  Matrix<double> gradient_;
  std::vector<Index> waiting_;  ///< the dense features that the loss does not lead with yet, ascending
  Index leading_ = 0;
  bool holds_penalised_ = false;  ///< at zero, while the others get their start
};

}  // namespace pansurv
