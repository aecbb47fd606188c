#include "solvers/group_penalty.hpp"

#include <cmath>

namespace pansurv {

// A penalty too small to matter spares the formulas a special case.
GroupPenalty::GroupPenalty(Communicator comm, double lambda, const Eigen::RowVectorXd& factors)
    : comm_(std::move(comm)), lambda_(lambda), thresholds_(lambda * factors.cwiseMax(1e-9)) {}

Eigen::RowVectorXd GroupPenalty::norms(const Matrix<double>& values) const {
  Eigen::RowVectorXd squares = Eigen::RowVectorXd::Zero(values.cols());
  for (Index k = 0; k < values.rows(); ++k) squares += values.row(k).cwiseAbs2();
  comm_.sum(squares.data(), squares.size());
  return squares.cwiseSqrt();
}

Eigen::RowVectorXd GroupPenalty::violations(const Matrix<double>& coefficients,
                                            const Matrix<double>& gradient) const {
  const Eigen::RowVectorXd sizes = norms(coefficients);
  const Eigen::RowVectorXd pull = (sizes.array() > 0).select(thresholds_.array() / sizes.array(), 0.0);
  Eigen::RowVectorXd unbalanced = Eigen::RowVectorXd::Zero(sizes.size());
  for (Index k = 0; k < gradient.rows(); ++k)
    unbalanced += (gradient.row(k) + coefficients.row(k).cwiseProduct(pull)).cwiseAbs2();
  comm_.sum(unbalanced.data(), unbalanced.size());
  unbalanced = unbalanced.cwiseSqrt();
  return (sizes.array() > 0).select(unbalanced, (unbalanced - thresholds_).cwiseMax(0.0)) / lambda_;
}

/// The proximal step when each outcome has its own step length 1 / L, so that rare and common diseases
/// converge alike. From pulls u = L v it gives z = u r / (L r + lambda), where a feature's radius r = |z|
/// solves sum (u / (L r + lambda))^2 = 1, or is 0. The last step's radii are the start.
Matrix<double> GroupPenalty::shrink(Matrix<double> pulls, const Vector<double>& steepness,
                                    Eigen::RowVectorXd& radii) const {
  const Index p = pulls.cols();
  Matrix<double> sums(2, p);
  for (bool settled = false; !settled;) {
    sums.setZero();
    for (Index k = 0; k < pulls.rows(); ++k) {
#pragma omp simd
      for (Index j = 0; j < p; ++j) {
        const double inverse = 1 / (steepness[k] * radii[j] + thresholds_[j]);
        const double square = pulls(k, j) * pulls(k, j) * inverse * inverse;
        sums(0, j) += square;
        sums(1, j) += square * inverse * steepness[k];
      }
    }
    comm_.sum(sums.data(), sums.size());
    settled = true;
    // Newton's method on 1 / sqrt(sum), which is concave and nearly straight.
    for (Index j = 0; j < p; ++j) {
      const double step = sums(1, j) > 0 ? sums(0, j) * (std::sqrt(sums(0, j)) - 1) / sums(1, j) : -radii[j];
      const double radius = std::max(0.0, radii[j] + step);
      if (std::abs(radius - radii[j]) > 1e-4 * radius + 1e-14) settled = false;
      radii[j] = radius;
    }
  }
  for (Index k = 0; k < pulls.rows(); ++k) {
    pulls.row(k).array() *= radii.array() / (steepness[k] * radii.array() + thresholds_.array());
  }
  return pulls;
}

// Accelerated proximal gradient, restarted whenever the momentum points uphill.
Matrix<double> GroupPenalty::minimise_model(const Matrix<double>& start, const Matrix<double>& gradient,
                                            const SecantHessian& hessian, double damping, const Curve& curve,
                                            double tolerance) const {
  // With many features, these iterations soon cost more than the passes over the data that they save.
  const int most_iterations = start.cols() > 500 ? 40 : 400;
  Vector<double> steepness = damping * hessian.steepness();
  Eigen::RowVectorXd radii = norms(start);
  const auto slope_at = [&](const Matrix<double>& where, Matrix<float> product) -> Matrix<double> {
    curve((where - start).cast<float>(), product);
    return gradient + product.cast<double>();
  };
  // The Hessian's part of the gradient is linear, so one product gives it at the iterate and at the point
  // ahead.
  Matrix<double> point = start;
  Matrix<float> product = Matrix<float>::Zero(start.rows(), start.cols());
  Matrix<double> ahead = point;
  Matrix<double> slope_ahead = gradient;
  double momentum = 1;
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    Matrix<double> next = shrink(steepness.asDiagonal() * ahead - slope_ahead, steepness, radii);
    Matrix<float> next_product = hessian.times((next - start).cast<float>());
    next_product *= static_cast<float>(damping);
    const Matrix<double> next_slope = slope_at(next, next_product);

    // The last entry is for the restart test; the others are the features' squared KKT residuals.
    Eigen::RowVectorXd sums = Eigen::RowVectorXd::Zero(start.cols() + 1);
    for (Index k = 0; k < start.rows(); ++k) {
      const auto step = next.row(k) - ahead.row(k);
      const auto slope_change = next_slope.row(k) - slope_ahead.row(k);
      sums.head(start.cols()) += (slope_change - steepness[k] * step).cwiseAbs2();
      sums[start.cols()] -= steepness[k] * step.dot(next.row(k) - point.row(k));
      const double met = step.dot(slope_change) / step.squaredNorm();
      if (met > steepness[k]) steepness[k] = std::min(4 * steepness[k], 1.5 * met);
    }
    comm_.sum(sums.data(), sums.size());
    if (!(sums.head(start.cols()).array() > std::pow(tolerance * lambda_, 2)).any()) return next;

    if (sums[start.cols()] > 0) momentum = 1;
    const double next_momentum = (1 + std::sqrt(1 + 4 * momentum * momentum)) / 2;
    const double reach = (momentum - 1) / next_momentum;
    ahead = next + reach * (next - point);
    slope_ahead = slope_at(ahead, next_product + static_cast<float>(reach) * (next_product - product));
    point.swap(next);
    product.swap(next_product);
    momentum = next_momentum;
  }
  return point;
}

}  // namespace pansurv
