#include "solvers/newton.hpp"

#include <algorithm>
#include <cmath>

#include "core/product.hpp"
#include "core/timing.hpp"
#include "solvers/ordered_cholesky.hpp"

namespace pansurv {
namespace {

/// One outcome's Newton iteration.
class NewtonIteration {
 public:
  NewtonIteration(const Eigen::RowVectorXd& start, double ridge)
      : step_(Eigen::RowVectorXd::Zero(start.size())), ridge_(ridge), dropped_(start.size()) {
    fit_.coefficients = start;
    fit_.standard_errors.setConstant(start.size(), not_a_number);
    fit_.states.resize(start.size(), TermState::estimated);
  }

  Eigen::RowVectorXd trial() const { return fit_.coefficients + step_; }
  NewtonFit& fit() { return fit_; }

  /// Takes the loss and its derivatives at trial(), and says whether the iteration is over. If so, `hessian`
  /// becomes the root of its inverse.
  bool advance(double loss, Eigen::RowVectorXd gradient, Matrix<double>& hessian) {
    const Eigen::RowVectorXd point = trial();
    const double value = loss + ridge_ / 2 * point.squaredNorm();
    gradient += ridge_ * point;
    hessian.diagonal().array() += ridge_;
    if (!(value <= value_ + 1e-11 * std::abs(value_)) || !hessian.allFinite()) {
      step_ /= 2;
      return false;
    }
    if (std::isinf(value_) && !choose_terms(hessian)) return false;
    fit_.coefficients = point;
    fit_.loss = loss;
    value_ = value;

    const OrderedCholesky cholesky(hessian, dropped_, 1e-14 * scale_);
    step_ = -cholesky.solve(gradient.transpose()).transpose();
    // Near a finite optimum, one more step after the likelihood has gone flat leaves nothing to do.
    flat_steps_ = -gradient.dot(step_) < 1e-8 ? flat_steps_ + 1 : 0;
    if (flat_steps_ < 2 && (step_.array().abs() > 1e-8).any()) return false;
    hessian = cholesky.root_of_inverse();
    fit_.standard_errors = hessian.colwise().norm();
    finish(cholesky);
    return true;
  }

 private:
  /// Finds the constant and aliased terms. That is sound only at zero, since a diverging coefficient loses
  /// its information too; so if any term looks weak at another start, this returns false and starts again
  /// from zero.
  bool choose_terms(const Matrix<double>& hessian) {
    scale_ = std::max(1.0, hessian.size() > 0 ? hessian.diagonal().maxCoeff() : 0);
    const double least = 1e-11 * scale_;
    const std::vector<bool> weak = OrderedCholesky(hessian, dropped_, least).left_out();
    if (weak != dropped_ && !fit_.coefficients.isZero(0)) {
      fit_.coefficients.setZero();
      return false;
    }
    dropped_ = weak;
    for (Index j = 0; j < hessian.rows(); ++j) {
      if (weak[j]) fit_.states[j] = hessian(j, j) > least ? TermState::aliased : TermState::constant;
    }
    return true;
  }

  void finish(const OrderedCholesky& cholesky) {
    fit_.coefficients += step_;
    fit_.converged = true;
    for (Index j = 0; j < step_.size(); ++j) {
      const bool lost = cholesky.left_out()[j];
      const bool moving = std::abs(step_[j]) > std::max(1e-6, 1e-4 * std::abs(fit_.coefficients[j]));
      if (lost) fit_.standard_errors[j] = not_a_number;
      if (!dropped_[j] && (lost || moving)) fit_.states[j] = TermState::diverging;
    }
  }

  NewtonFit fit_;
  Eigen::RowVectorXd step_;
  double ridge_;
  double value_ = infinity;
  double scale_ = 1;
  std::vector<bool> dropped_;
  int flat_steps_ = 0;
};

}  // namespace

std::vector<NewtonFit> newton(const SecondOrderLoss& loss, std::span<const Index> outcomes,
                              const Matrix<double>& start, double ridge, const ConcludeFit& conclude) {
  const Timed timed(Activity::optimiser);
  constexpr int most_passes = 80;
  const Index p = start.cols();
  std::vector<NewtonIteration> iterations;
  for (Index row = 0; row < start.rows(); ++row) iterations.emplace_back(start.row(row), ridge);

  // As many outcomes at a time as keep the Hessians within 256 MB.
  for_blocks(start.rows(), std::max<Index>(1, (Index{1} << 25) / (p * p + 1)), [&](Range rows) {
    std::vector<Index> open = places_in(rows);
    std::vector<Matrix<double>> hessians;
    for (int pass = 0; pass < most_passes && !open.empty(); ++pass) {
      std::vector<Index> asked;
      Matrix<double> trials(open.size(), p);
      for (const Index row : open) {
        trials.row(std::ssize(asked)) = iterations[row].trial();
        asked.push_back(outcomes[row]);
      }
      const LinearLoss::Evaluation at = loss(asked, trials, hessians);
      std::vector<Index> still_open;
      for (Index j = 0; j < trials.rows(); ++j) {
        NewtonIteration& iteration = iterations[open[j]];
        if (!iteration.advance(at.loss[j], at.gradient.row(j), hessians[j])) {
          still_open.push_back(open[j]);
        } else if (conclude) {
          Matrix<double> covariance(p, p);
          multiply(factor(hessians[j]).transposed(), factor(hessians[j]), covariance.data());
          conclude(asked[j], iteration.fit(), std::move(covariance));
        }
      }
      open = still_open;
    }
  });

  std::vector<NewtonFit> fits;
  fits.reserve(iterations.size());
  for (NewtonIteration& iteration : iterations) fits.push_back(iteration.fit());
  return fits;
}

}  // namespace pansurv
