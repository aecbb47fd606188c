#include "solvers/quasi_newton.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>

#include "core/timing.hpp"
#include "stats/ordered_cholesky.hpp"

namespace pansurv {
namespace {

using Row = Eigen::RowVectorXd;

/// One outcome's L-BFGS iteration.
class Descent {
 public:
  explicit Descent(Row start) : point_(std::move(start)), direction_(Row::Zero(point_.size())) {}

  Row trial() const { return point_ + length_ * direction_; }
  const Row& point() const { return point_; }
  double value() const { return value_; }
  /// Twice what the next step is expected to take off the value.
  double decrement() const { return -gradient_.dot(direction_); }

  /// Moves to the trial point if it is better; otherwise shortens the step and returns false.
  bool accept(double value, const Row& gradient, double noise) {
    if (gradient_.size() > 0) {
      const double slope = gradient_.dot(direction_) * length_;
      if (!(value <= value_ + 1e-4 * slope + noise) || !gradient.allFinite()) {
        const double parabola = -slope / (2 * (value - value_ - slope));
        length_ *= std::isfinite(parabola) ? std::clamp(parabola, 0.1, 0.5) : 0.1;
        return false;
      }
      Pair pair{length_ * direction_, gradient - gradient_, 0, 0};
      pair.curvature = pair.step.dot(pair.change);
      if (pair.curvature > 0) pairs_.push_front(std::move(pair));
      if (pairs_.size() > remembered) pairs_.pop_back();
    }
    point_ = trial();
    value_ = value;
    gradient_ = gradient;
    return true;
  }

  /// Takes a step that is too short to need a look at the loss.
  bool finish_if_near() {
    constexpr double shortest_tried = 5e-8;
    if (direction_.size() == 0 || direction_.cwiseAbs().maxCoeff() > shortest_tried) return false;
    point_ = trial();
    return true;
  }

  /// The two-loop recursion, up to the preconditioner.
  Row begin_direction() {
    Row q = gradient_;
    for (Pair& pair : pairs_) {
      pair.weight = pair.step.dot(q) / pair.curvature;
      q -= pair.weight * pair.change;
    }
    return q;
  }

  /// The rest of it.
  void end_direction(Row r) {
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      r += (pair->weight - pair->change.dot(r) / pair->curvature) * pair->step;
    }
    direction_ = -r;
    length_ = 1;
  }

 private:
  static constexpr std::size_t remembered = 20;
  struct Pair {
    Row step;
    Row change;
    double curvature;
    double weight;
  };

  Row point_;
  Row direction_;
  Row gradient_;
  double value_ = 0;
  double length_ = 1;
  std::deque<Pair> pairs_;  ///< newest first
};

/// Multiplies each vector by about the inverse Hessian of the descent in that place of `rows`.
using Precondition = std::function<void(Matrix<double>& vectors, const std::vector<Index>& rows)>;

/// `is_near(row)` says whether that descent may end, once it has its next direction.
QuasiNewton::Solution descend(LinearLoss& loss, std::span<const Index> outcomes,
                              std::vector<Descent>& descents, double ridge, int passes,
                              const Precondition& precondition,
                              const std::function<bool(Index row)>& is_near) {
  const Timed timed(Activity::optimiser);
  const Index p = descents.empty() ? 0 : descents.front().point().size();
  QuasiNewton::Solution solution{Matrix<double>(outcomes.size(), p), {}, std::vector<bool>(outcomes.size())};
  std::vector<Index> open = places_in({0, std::ssize(outcomes)});

  for (int pass = 0; pass < passes && !open.empty(); ++pass) {
    std::vector<Index> asked;
    Matrix<double> trials(open.size(), p);
    for (const Index row : open) {
      trials.row(std::ssize(asked)) = descents[row].trial();
      asked.push_back(outcomes[row]);
    }
    const LinearLoss::Evaluation at = loss.evaluate(asked, trials, LinearLoss::Derivatives::all);
    if (pass == 0) solution.first_loss = at.loss;

    std::vector<Index> moved;
    Matrix<double> vectors(open.size(), p);
    for (Index j = 0; j < trials.rows(); ++j) {
      Descent& descent = descents[open[j]];
      // Scores in float blur each event's term by about this much.
      const double noise = 1e-6 * loss.curvature(asked[j]);
      const double value = at.loss[j] + ridge / 2 * trials.row(j).squaredNorm();
      if (!descent.accept(value, at.gradient.row(j) + ridge * trials.row(j), noise)) continue;
      vectors.row(std::ssize(moved)) = descent.begin_direction();
      moved.push_back(open[j]);
    }
    vectors.conservativeResize(std::ssize(moved), p);
    if (p > 0) precondition(vectors, moved);
    for (Index j = 0; j < vectors.rows(); ++j) {
      Descent& descent = descents[moved[j]];
      descent.end_direction(vectors.row(j));
      solution.converged[moved[j]] = descent.finish_if_near() || is_near(moved[j]);
    }
    std::erase_if(open, [&](Index row) { return solution.converged[row]; });
  }

  for (const Descent& descent : descents) {
    solution.coefficients.row(std::ssize(solution.loss)) = descent.point();
    solution.loss.push_back(descent.value() - ridge / 2 * descent.point().squaredNorm());
  }
  return solution;
}

}  // namespace

QuasiNewton::QuasiNewton(Communicator comm, Matrix<float> covariance, double ridge)
    : comm_(std::move(comm)),
      covariance_(std::move(covariance)),
      ridge_(ridge),
      covered_(places_in({0, covariance_.rows()})),
      features_(covariance_.rows()) {}

QuasiNewton::QuasiNewton(Communicator comm, Matrix<float> covariance, double ridge,
                         std::vector<Index> covered, Index features)
    : comm_(std::move(comm)),
      covariance_(std::move(covariance)),
      ridge_(ridge),
      covered_(std::move(covered)),
      features_(features) {}

/// Multiplies each row by about (curvature * covariance + ridge)^-1. Each rank takes a share of the rows.
void QuasiNewton::precondition(Matrix<double>& vectors, const std::vector<double>& curvatures) {
  // Collinear features need this much on the diagonal for a factor in float.
  constexpr double least_ridge = 1e-4;
  std::map<int, std::vector<Index>> rows_of;
  const Range mine = comm_.share(vectors.rows());
  for (Index row = mine.begin; row < mine.end; ++row) {
    const double exponent = std::log2(std::max(ridge_ / curvatures[row], least_ridge));
    rows_of[2 * static_cast<int>(std::lround(exponent / 2))].push_back(row);
  }
  for (const auto& [exponent, rows] : rows_of) {
    auto& cholesky = factors_[exponent];
    for (float added = std::ldexp(1.0F, exponent); cholesky.rows() == 0 || cholesky.info() != Eigen::Success;
         added *= 4) {
      cholesky.compute(covariance_ + added * Matrix<float>::Identity(covariance_.rows(), covariance_.cols()));
    }
    Eigen::MatrixXf columns(covariance_.rows(), std::ssize(rows));
    for (Index j = 0; j < columns.cols(); ++j) columns.col(j) = vectors.row(rows[j])(covered_).cast<float>();
    cholesky.solveInPlace(columns);
    for (Index j = 0; j < columns.cols(); ++j) {
      vectors.row(rows[j]) /= curvatures[rows[j]] + ridge_;
      vectors.row(rows[j])(covered_) = columns.col(j).cast<double>().transpose() / curvatures[rows[j]];
    }
  }
  comm_.gather_in_place(vectors.data(), vectors.cols() * sizeof(double), comm_.shares(vectors.rows()));
}

QuasiNewton::Solution QuasiNewton::minimise(LinearLoss& loss, std::span<const Index> outcomes,
                                            Limits limits) {
  std::vector<Descent> descents(outcomes.size(), Descent(Row::Zero(features_)));
  return descend(
      loss, outcomes, descents, ridge_, limits.passes,
      [&](Matrix<double>& vectors, const std::vector<Index>& rows) {
        std::vector<double> curvatures;
        for (const Index row : rows) curvatures.push_back(loss.curvature(outcomes[row]));
        precondition(vectors, curvatures);
      },
      [&](Index row) { return descents[row].decrement() <= limits.decrement; });
}

std::vector<double> least_losses(LinearLoss& loss, std::span<const ReducedFit> fits, double tolerance) {
  // Takes from a vector what its held terms predict of it. That is where a quadratic loss has its optimum
  // without them, and it turns a product with the inverse Hessian into one with that of the other terms.
  const auto without = [](Row vector, const ReducedFit& fit) {
    const std::vector<Index>& held = fit.terms;
    const OrderedCholesky of_held((*fit.covariance)(held, held), std::vector<bool>(held.size()), 0);
    const Vector<double> factors = of_held.solve(vector(held).transpose());
    for (Index t = 0; t < factors.size(); ++t) vector -= factors[t] * fit.covariance->row(held[t]);
    for (const Index term : held) vector[term] = 0;
    return vector;
  };
  std::vector<Index> outcomes;
  std::vector<Descent> descents;
  for (const ReducedFit& fit : fits) {
    outcomes.push_back(fit.outcome);
    descents.emplace_back(without(*fit.optimum, fit));
  }
  const auto precondition = [&](Matrix<double>& vectors, const std::vector<Index>& rows) {
    for (Index j = 0; j < vectors.rows(); ++j) {
      const ReducedFit& fit = fits[rows[j]];
      for (const Index term : fit.terms) vectors(j, term) = 0;
      vectors.row(j) = without(vectors.row(j) * *fit.covariance, fit);
    }
  };
  const auto is_near = [&](Index f) {
    return descents[f].decrement() <= tolerance * std::max(1.0, 2 * (descents[f].value() - fits[f].loss));
  };
  constexpr int most_passes = 60;
  QuasiNewton::Solution found = descend(loss, outcomes, descents, 0, most_passes, precondition, is_near);
  // The gain of the step that is not taken is known well enough, which spares a pass or two.
  for (std::size_t f = 0; f < fits.size(); ++f)
    found.loss[f] = found.converged[f] ? found.loss[f] - descents[f].decrement() / 2 : not_a_number;
  return found.loss;
}

}  // namespace pansurv
