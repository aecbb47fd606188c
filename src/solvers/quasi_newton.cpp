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
/// Directions need few digits, and the history that they come from is most of a wide fit's memory.
using RoughRow = Eigen::RowVectorXf;

/// One outcome's L-BFGS iteration.
class Descent {
 public:
  explicit Descent(Row start) : point_(std::move(start)), direction_(Row::Zero(point_.size())) {}

  Row trial() const { return point_ + length_ * direction_; }
  const Row& point() const { return point_; }
  const Row& gradient() const { return gradient_; }
  const RoughRow& first_gradient() const { return first_gradient_; }
  /// The gradient's change over the last step, and its product with that step; zeros before the first.
  RoughRow last_change() const {
    return pairs_.empty() ? RoughRow::Zero(point_.size()) : pairs_.front().change;
  }
  float last_curvature() const { return pairs_.empty() ? 0 : pairs_.front().curvature; }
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
      Pair pair{(length_ * direction_).cast<float>(), (gradient - gradient_).cast<float>(), 0, 0};
      pair.curvature = pair.step.dot(pair.change);
      if (pair.curvature > 1e-30F && std::isfinite(pair.curvature)) pairs_.push_front(std::move(pair));
      // With thousands of features, a longer history costs more than the passes that it saves.
      if (pairs_.size() > (point_.size() > 4096 ? 8 : 20)) pairs_.pop_back();
    } else {
      first_gradient_ = gradient.cast<float>();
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
  RoughRow begin_direction() {
    RoughRow q = gradient_.cast<float>();
    for (Pair& pair : pairs_) {
      pair.weight = pair.step.dot(q) / pair.curvature;
      q -= pair.weight * pair.change;
    }
    return q;
  }

  /// The rest of it.
  void end_direction(RoughRow r) {
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      r += (pair->weight - pair->change.dot(r) / pair->curvature) * pair->step;
    }
    direction_ = -r.cast<double>();
    length_ = 1;
  }

 private:
  struct Pair {
    RoughRow step;
    RoughRow change;
    float curvature;
    float weight;
  };

  Row point_;
  Row direction_;
  Row gradient_;
  RoughRow first_gradient_;
  double value_ = 0;
  double length_ = 1;
  std::deque<Pair> pairs_;  ///< newest first
};

/// Multiplies each vector by about the inverse Hessian of the descent in that place of `rows`.
using Precondition = std::function<void(Matrix<float>& vectors, const std::vector<Index>& rows)>;

/// `descents` are of this rank's share of the outcomes. `is_near(row)` says whether one may end, once it has
/// its next direction. Collective.
QuasiNewton::Solution descend(const Communicator& comm, LinearLoss& loss, std::span<const Index> outcomes,
                              Index features, std::vector<Descent>& descents, double ridge, int passes,
                              const Precondition& precondition,
                              const std::function<bool(Index row)>& is_near) {
  const Timed timed(Activity::optimiser);
  const Index count = std::ssize(outcomes);
  const std::vector<Index> shares = comm.shares(count);
  const Range mine = comm.share(count);
  QuasiNewton::Solution solution{{}, std::vector<double>(count), {}};
  std::vector<Index> open = places_in({0, count});
  std::vector<int> converged(count);

  for (int pass = 0; pass < passes && !open.empty(); ++pass) {
    std::vector<Index> asked, open_shares;
    for (const Index row : open) asked.push_back(outcomes[row]);
    for (const Index first : shares)
      open_shares.push_back(std::ranges::lower_bound(open, first) - open.begin());
    const Range own{open_shares[comm.rank()], open_shares[comm.rank() + 1]};
    Matrix<double> trials(open.size(), features);
    for (Index j = own.begin; j < own.end; ++j) trials.row(j) = descents[open[j] - mine.begin].trial();
    if (features > 0) comm.gather_in_place(trials.data(), features * sizeof(double), open_shares);
    const LinearLoss::Evaluation at = loss.evaluate(asked, trials, LinearLoss::Derivatives::all);
    if (pass == 0) solution.first_loss = at.loss;

    std::vector<Index> moved;
    Matrix<float> vectors(own.size(), features);
    for (Index j = own.begin; j < own.end; ++j) {
      Descent& descent = descents[open[j] - mine.begin];
      // Scores in float blur each event's term by about this much.
      const double noise = 1e-6 * loss.curvature(asked[j]);
      const double value = at.loss[j] + ridge / 2 * trials.row(j).squaredNorm();
      if (!descent.accept(value, at.gradient.row(j) + ridge * trials.row(j), noise)) continue;
      vectors.row(std::ssize(moved)) = descent.begin_direction();
      moved.push_back(open[j] - mine.begin);
    }
    vectors.conservativeResize(std::ssize(moved), features);
    if (features > 0) precondition(vectors, moved);
    for (Index j = 0; j < vectors.rows(); ++j) {
      Descent& descent = descents[moved[j]];
      descent.end_direction(vectors.row(j));
      converged[mine.begin + moved[j]] = descent.finish_if_near() || is_near(moved[j]) ? 1 : 0;
    }
    comm.max(converged.data(), count);
    std::erase_if(open, [&](Index row) { return converged[row] != 0; });
  }

  solution.converged.assign(converged.begin(), converged.end());
  solution.coefficients.resize(count, features);
  for (Index row = mine.begin; row < mine.end; ++row) {
    const Descent& descent = descents[row - mine.begin];
    solution.coefficients.row(row) = descent.point();
    solution.loss[row] = descent.value() - ridge / 2 * descent.point().squaredNorm();
  }
  if (features > 0) comm.gather_in_place(solution.coefficients.data(), features * sizeof(double), shares);
  comm.sum(solution.loss);
  return solution;
}

/// For each feature, the root of the ratio between the usual curvature and that over its coming step.
///
/// A sparse feature's curvature follows its few people's expected events, whose change since the start its
/// slope tells. They grow exponentially with its coefficient, so if they must rise to remove the gradient,
/// the step meets the logarithmic mean of the curvatures before and after.
RoughRow scales_for_skews(const Descent& descent, const std::vector<float>& skews, double curvature,
                          double ridge) {
  const auto skew = as_array(skews.data(), std::ssize(skews)).transpose();
  const auto share = static_cast<float>(curvature / (curvature + ridge));
  const RoughRow of_loss = (descent.gradient() - ridge * descent.point()).cast<float>();
  const Eigen::Array<float, 1, Eigen::Dynamic> now =
      (1 + skew * (of_loss - descent.first_gradient()).array() / static_cast<float>(curvature)).max(0.1F);
  const Eigen::Array<float, 1, Eigen::Dynamic> rise =
      (skew * descent.gradient().cast<float>().array() * static_cast<float>(-1 / (curvature + ridge)) /
       (share * now + (1 - share)))
          .max(1e-2F);
  return (share * now * rise / (1 + rise).log() + (1 - share)).rsqrt();
}

}  // namespace

/// Multiplies each row by about (curvature * covariance + ridge)^-1.
void QuasiNewton::precondition(Matrix<float>& vectors, const std::vector<double>& curvatures) {
  // Collinear features need this much on the diagonal for a factor in float.
  constexpr double least_ridge = 1e-4;
  const std::vector<Index>& covered = covariance_.covered;
  const Index count = std::ssize(covered);
  std::map<int, std::vector<Index>> rows_of;
  for (Index row = 0; row < vectors.rows(); ++row) {
    const double exponent = std::log2(std::max(ridge_ / curvatures[row], least_ridge));
    rows_of[2 * static_cast<int>(std::lround(exponent / 2))].push_back(row);
  }
  for (const auto& [exponent, rows] : rows_of) {
    auto& cholesky = factors_[exponent];
    for (float added = std::ldexp(1.0F, exponent); cholesky.rows() == 0 || cholesky.info() != Eigen::Success;
         added *= 4) {
      cholesky.compute(covariance_.values + added * Matrix<float>::Identity(count, count));
    }
    Eigen::MatrixXf columns(count, std::ssize(rows));
    for (Index j = 0; j < columns.cols(); ++j) columns.col(j) = vectors.row(rows[j])(covered);
    cholesky.solveInPlace(columns);
    for (Index j = 0; j < columns.cols(); ++j) {
      const double curvature = curvatures[rows[j]];
      // The factor's ridge is a rounded one, which must not change the length of the steps.
      const double rounded = (curvature + ridge_) / (1 + std::ldexp(1.0, exponent));
      vectors.row(rows[j]) /= static_cast<float>(curvature + ridge_);
      vectors.row(rows[j])(covered) = columns.col(j).transpose() / static_cast<float>(rounded);
    }
  }
}

QuasiNewton::Solution QuasiNewton::minimise(LinearLoss& loss, std::span<const Index> outcomes,
                                            Limits limits) {
  const Index features = covariance_.features();
  const Range mine = comm_.share(std::ssize(outcomes));
  std::vector<Descent> descents(mine.size(), Descent(Row::Zero(features)));
  const bool has_skews = std::ranges::count(covariance_.skews, 0.0F) < features;
  const auto scale_and_precondition = [&](Matrix<float>& vectors, const std::vector<Index>& rows) {
    std::vector<double> curvatures;
    for (const Index row : rows) curvatures.push_back(loss.curvature(outcomes[mine.begin + row]));
    if (!has_skews) return precondition(vectors, curvatures);
    // Rare features act together in the people who have several, which no scale of single ones knows. So the
    // whole is scaled as well, to the curvature that the last step met.
    const Index count = vectors.rows();
    Matrix<float> scales(count, features), both(2 * count, features);
    for (Index j = 0; j < count; ++j) {
      scales.row(j) = scales_for_skews(descents[rows[j]], covariance_.skews, curvatures[j], ridge_);
      both.row(j) = scales.row(j).cwiseProduct(vectors.row(j));
      both.row(count + j) = scales.row(j).cwiseProduct(descents[rows[j]].last_change());
    }
    for (Index j = 0; j < count; ++j) curvatures.push_back(curvatures[j]);
    precondition(both, curvatures);
    for (Index j = 0; j < count; ++j) {
      const Descent& descent = descents[rows[j]];
      const float expected = both.row(count + j).cwiseProduct(scales.row(j)).dot(descent.last_change());
      const float factor = expected > 0 ? descent.last_curvature() / expected : 1;
      vectors.row(j) = factor * scales.row(j).cwiseProduct(both.row(j));
    }
  };
  return descend(comm_, loss, outcomes, features, descents, ridge_, limits.passes, scale_and_precondition,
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
  const auto precondition = [&](Matrix<float>& vectors, const std::vector<Index>& rows) {
    for (Index j = 0; j < vectors.rows(); ++j) {
      const ReducedFit& fit = fits[rows[j]];
      Row vector = vectors.row(j).cast<double>();
      for (const Index term : fit.terms) vector[term] = 0;
      vectors.row(j) = without(vector * *fit.covariance, fit).cast<float>();
    }
  };
  const auto is_near = [&](Index f) {
    return descents[f].decrement() <= tolerance * std::max(1.0, 2 * (descents[f].value() - fits[f].loss));
  };
  constexpr int most_passes = 60;
  // Every rank follows every descent.
  QuasiNewton::Solution found =
      descend(Communicator::self(), loss, outcomes, fits.empty() ? 0 : fits.front().optimum->size(), descents,
              0, most_passes, precondition, is_near);
  // The gain of the step that is not taken is known well enough, which spares a pass or two.
  for (std::size_t f = 0; f < fits.size(); ++f)
    found.loss[f] = found.converged[f] ? found.loss[f] - descents[f].decrement() / 2 : not_a_number;
  return found.loss;
}

}  // namespace pansurv
