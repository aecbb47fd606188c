#include "solvers/secant_hessian.hpp"

#include <cmath>

#include "core/product.hpp"

namespace pansurv {

void SecantHessian::set_covariance(TermCovariance covariance) {
  covariance_ = std::move(covariance);
  const Index p = covariance_.features();
  Vector<float> leading = Vector<float>::LinSpaced(covariance_.values.rows(), 1, 2);
  for (int iteration = 0; iteration < 20; ++iteration) leading = covariance_.values * leading.normalized();
  covariance_norm_ = std::max(1.0F, leading.norm());
  for (Secant& secant : secants_) {
    secant.step.conservativeResizeLike(Matrix<float>::Zero(curvatures_.size(), p));
    secant.residual.conservativeResizeLike(Matrix<float>::Zero(curvatures_.size(), p));
  }
}

Matrix<float> SecantHessian::uncorrected(const Matrix<float>& vectors) const {
  const auto times_covered = [&](const Matrix<float>& some) {
    Matrix<float> products(some.rows(), some.cols());
    // A small product is over before oneDNN has compiled it.
    if (some.size() * some.cols() < (1 << 18)) {
      products.noalias() = some * covariance_.values;
    } else {
      multiply(factor(some), factor(covariance_.values), products.data());
    }
    return products;
  };
  Matrix<float> products = covariance_.covers_all() ? times_covered(vectors) : vectors;
  if (!covariance_.covers_all()) {
    const auto rows = Eigen::seqN(0, vectors.rows());
    products(rows, covariance_.covered) = times_covered(vectors(rows, covariance_.covered));
  }
  products.array().colwise() *= curvatures_.array();
  return products;
}

void SecantHessian::learn(const Matrix<float>& step, const Matrix<float>& gradient_change) {
  constexpr std::size_t remembered = 6;
  secants_.push_back({step, gradient_change - uncorrected(step)});
  if (secants_.size() > remembered) secants_.pop_front();
}

void SecantHessian::add_skewed_slopes(const Matrix<double>& start, const Matrix<float>& steps,
                                      Matrix<float>& slopes) const {
  if (std::ranges::count(covariance_.skews, 0.0F) == covariance_.features()) return;
  using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
  const Row skews = as_array(covariance_.skews.data(), covariance_.features()).transpose();
  const Row inverses = (skews != 0).select(1 / skews, 0.0F);
  // Beyond this the curvature stays, since the steps of all an outcome's features shrink with the steepest.
  constexpr float largest_exponent = 4;
  Row exponents;
  const auto beyond_linear = [&](const Row& coefficients) -> Row {
    exponents = (skews * coefficients).max(0.0F);
    return (exponents.min(largest_exponent).exp() * (1 + (exponents - largest_exponent).max(0.0F)) - 1 -
            exponents) *
           inverses;
  };
  for (Index k = 0; k < steps.rows(); ++k) {
    const Row from = start.row(k).cast<float>();
    slopes.row(k).array() +=
        curvatures_[k] * (beyond_linear(from + steps.row(k).array()) - beyond_linear(from));
  }
}

void SecantHessian::prepare() {
  corrections_.clear();
  for (const Secant& secant : secants_) {
    Matrix<float> predicted = uncorrected(secant.step);
    Matrix<float> observed = predicted + secant.residual;
    correct(secant.step, predicted);
    for (Index k = 0; k < observed.rows(); ++k) {
      const float found = observed.row(k).dot(secant.step.row(k));
      const float expected = predicted.row(k).dot(secant.step.row(k));
      // Anything wilder is rounding noise, or a step far outside the quadratic region.
      const bool credible = expected > 1e-20F && found > 1e-2F * expected && found < 1e2F * expected;
      if (credible) {
        observed.row(k) /= std::sqrt(found);
        predicted.row(k) /= std::sqrt(expected);
      } else {
        observed.row(k).setZero();
        predicted.row(k).setZero();
      }
    }
    corrections_.emplace_back(std::move(observed), std::move(predicted));
  }
}

void SecantHessian::correct(const Matrix<float>& vectors, Matrix<float>& products) const {
#pragma omp parallel for schedule(static) if (vectors.size() > 10000)
  for (Index k = 0; k < vectors.rows(); ++k) {
    for (const auto& pair : corrections_) {
      const auto gained = pair.first.row(k);
      const auto lost = pair.second.row(k);
      products.row(k) += gained.dot(vectors.row(k)) * gained - lost.dot(vectors.row(k)) * lost;
    }
  }
}

Matrix<float> SecantHessian::times(const Matrix<float>& vectors) const {
  Matrix<float> products = uncorrected(vectors);
  correct(vectors, products);
  return products;
}

}  // namespace pansurv
