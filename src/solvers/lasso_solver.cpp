#include "solvers/lasso_solver.hpp"

#include <algorithm>
#include <cmath>

#include "core/timing.hpp"

namespace pansurv {

LassoSolver::LassoSolver(const Communicator& comm, LinearLoss& loss, const std::vector<double>& task_weights,
                         const ElasticNet& penalty, const TermCovariance& covariance, double tolerance)
    : comm_(comm),
      loss_(&loss),
      penalty_(&penalty),
      covariance_(&covariance),
      tao_(comm, 0, 0, tolerance, {}),
      tolerance_(tao_.tolerance()),
      coefficients_(Matrix<double>::Zero(std::ssize(task_weights), covariance.features())),
      gradient_(coefficients_),
      waiting_(places_in({0, covariance.features()})) {
  std::erase_if(waiting_, [&](Index feature) { return covariance.skews[feature] != 0; });
  for (Index k = 0; k < std::ssize(task_weights); ++k) {
    // For the start, lambda is only the unit of the tolerance: a tenth of the gradient's sampling error.
    courses_.push_back(
        {{covariance, loss.curvature(k)}, task_weights[k], 0.1 * std::sqrt(loss.curvature(k))});
    if (task_weights[k] > 0) open_.push_back(k);
  }
  loss.lead_with({});
  holds_penalised_ = true;
  evaluate_whole(open_);
  if ((penalty.factors.array() == 0).any()) run(std::numeric_limits<int>::max());
  holds_penalised_ = false;
}

void LassoSolver::reweigh(const std::vector<double>& factors) {
  for (const Index k : open_) {
    courses_[k].weight *= factors[k];
    if (factors[k] == 0) courses_[k].model = {*covariance_, 0};
  }
  std::erase_if(open_, [&](Index k) { return factors[k] == 0; });
}

Matrix<double> LassoSolver::rows_of(const std::vector<Index>& outcomes) const {
  Matrix<double> rows(std::ssize(outcomes), coefficients_.cols());
  for (Index j = 0; j < rows.rows(); ++j) rows.row(j) = coefficients_.row(outcomes[j]);
  return rows;
}

bool LassoSolver::solve(double lambda, int most_steps) {
  for (const Index k : open_) courses_[k].lambda = lambda / courses_[k].weight;
  return run(most_steps);
}

bool LassoSolver::run(int most_steps) {
  const Timed timed(Activity::optimiser);
  for (const Index k : open_) {
    courses_[k].watch = {};
    courses_[k].is_stalled = false;
    examine(k);
  }
  return tao_.solve([&] {
    for (int steps = 0;;) {
      std::vector<Index> unsolved, unchecked;
      double objective = 0, residual = 0;
      for (const Index k : open_) {
        const Course& course = courses_[k];
        objective += course.weight * (course.loss + course.problem.penalty(course.problem.start));
        residual = std::max(residual, course.residual);
        if (!converged(k) && !course.is_stalled) unsolved.push_back(k);
        if (!course.has_whole_gradient) unchecked.push_back(k);
      }
      if (unsolved.empty() && !unchecked.empty()) {
        evaluate_whole(unchecked);
        continue;
      }
      if (!tao_.report(objective, residual) || unsolved.empty() || steps == most_steps) return;
      admit(unsolved);
      renew_hessians(unsolved);
      step(unsolved, steps++ == 0 && !holds_penalised_);
    }
  });
}

/// Finds an outcome's KKT residual, and the features that its next step may move.
void LassoSolver::examine(Index outcome) {
  // A feature whose slope is this near its threshold may be pushed over it by the others' steps.
  constexpr double near = 0.85;
  Course& course = courses_[outcome];
  LassoProblem& problem = course.problem = {};
  const double* const coefficients = coefficients_.row(outcome).data();
  const double* const slopes = gradient_.row(outcome).data();
  const double* const scales = penalty_->scales.row(outcome).data();
  const double* const factors = penalty_->factors.data();
  const double lambda = course.lambda;
  double worst = 0;
  for (Index j = 0, features = coefficients_.cols(); j < features; ++j) {
    const double b = coefficients[j], threshold = lambda * factors[j] * scales[j];
    if (b == 0 && threshold > 0 && (std::abs(slopes[j]) < near * threshold || holds_penalised_)) continue;
    const double ridge = penalty_->ridge * threshold * scales[j];
    worst = std::max(worst, b == 0 ? std::abs(slopes[j]) - threshold
                                   : std::abs(slopes[j] + ridge * b + std::copysign(threshold, b)));
    problem.features.push_back(j);
    problem.start.push_back(b);
    problem.slopes.push_back(slopes[j]);
    problem.thresholds.push_back(threshold);
    problem.ridges.push_back(ridge);
  }
  course.residual = worst / lambda;
}

void LassoSolver::evaluate_whole(const std::vector<Index>& outcomes) {
  const LinearLoss::Evaluation at =
      loss_->evaluate(outcomes, rows_of(outcomes), LinearLoss::Derivatives::all);
  for (Index j = 0; j < std::ssize(outcomes); ++j) {
    gradient_.row(outcomes[j]) = at.gradient.row(j);
    courses_[outcomes[j]].loss = at.loss[j];
    courses_[outcomes[j]].has_whole_gradient = true;
    examine(outcomes[j]);
  }
}

/// Has the loss lead with every feature that the outcomes' steps may move.
void LassoSolver::admit(const std::vector<Index>& outcomes) {
  std::vector<double> nearness(coefficients_.cols());
  for (const Index k : outcomes) {
    for (const Index feature : courses_[k].problem.features) nearness[feature] = infinity;
  }
  const Index needed = std::ranges::count_if(waiting_, [&](Index feature) { return nearness[feature] > 0; });
  if (needed == 0) return;
  // Each admission reorders the design, so the next in line come along.
  for (const Index k : open_) {
    for (const Index j : waiting_) {
      nearness[j] =
          std::max(nearness[j], std::abs(gradient_(k, j)) / (courses_[k].lambda * penalty_->scales(k, j)));
    }
  }
  const Index wanted = std::max<Index>(64, round_up(std::max(leading_ + needed, leading_ * 5 / 4), 16));
  const Index count = std::min(wanted - leading_, std::ssize(waiting_));
  std::ranges::stable_sort(waiting_, std::greater(), [&](Index feature) { return nearness[feature]; });
  std::sort(waiting_.begin(), waiting_.begin() + count);
  loss_->lead_with(std::span(waiting_).first(count));
  waiting_.erase(waiting_.begin(), waiting_.begin() + count);
  std::ranges::sort(waiting_);
  leading_ += count;
}

/// A true Hessian comes once the slow steps have cost a part of what it costs.
void LassoSolver::judge_pace(Course& course, double residual_before) const {
  if (course.residual * std::pow(course.residual / residual_before, 3) <= tolerance_) return;
  const auto dense = static_cast<double>(std::ranges::count_if(
      course.problem.features, [&](Index feature) { return covariance_->skews[feature] == 0; }));
  const double cost_in_steps = 4 + dense * dense / static_cast<double>(2 * leading_ + 75);
  course.wants_hessian = 3 * ++course.slow_steps >= cost_in_steps && course.has_moved;
}

void LassoSolver::renew_hessians(const std::vector<Index>& outcomes) {
  constexpr std::size_t most_features = 768;
  std::vector<Index> asking;
  std::vector<std::vector<Index>> features;
  for (const Index k : outcomes) {
    if (!std::exchange(courses_[k].wants_hessian, false)) continue;
    courses_[k].slow_steps = 0;
    courses_[k].has_moved = false;
    asking.push_back(k);
    std::vector<Index>& own = features.emplace_back(courses_[k].problem.features);
    if (own.size() <= most_features) continue;
    std::ranges::stable_sort(own, {}, [&](Index j) {
      return std::pair(covariance_->skews[j] != 0, -std::abs(coefficients_(k, j)));
    });
    own.resize(most_features);
    std::ranges::sort(own);
  }
  if (asking.empty()) return;
  std::vector<LinearLoss::Curvature> found = loss_->curvatures(asking, rows_of(asking), features);
  for (std::size_t j = 0; j < found.size(); ++j) {
    if (!is_mine(asking[j])) continue;
    std::vector<double> at;
    for (const Index feature : features[j]) at.push_back(coefficients_(asking[j], feature));
    courses_[asking[j]].model.adopt(std::move(features[j]), std::move(at), std::move(found[j]));
  }
}

void LassoSolver::step(const std::vector<Index>& outcomes, bool is_first) {
  const Index count = std::ssize(outcomes);
  std::vector<Index> first{0};
  for (const Index k : outcomes) first.push_back(first.back() + std::ssize(courses_[k].problem.features));
  std::vector<double> ends(first.back());
  const auto end_of = [&](Index j) { return std::span(ends).subspan(first[j], first[j + 1] - first[j]); };
#pragma omp parallel for schedule(dynamic)
  for (Index j = 0; j < count; ++j) {
    Course& course = courses_[outcomes[j]];
    const double accuracy = std::max((is_first ? 0.002 : 0.02) * course.residual, 0.3 * tolerance_);
    if (is_mine(outcomes[j]))
      course.model.minimise(course.problem, accuracy * course.lambda, is_first, end_of(j));
  }
  comm_.sum(ends);

  Matrix<double> trials = Matrix<double>::Zero(count, coefficients_.cols());
  for (Index j = 0; j < count; ++j) {
    const std::vector<Index>& features = courses_[outcomes[j]].problem.features;
    for (std::size_t n = 0; n < features.size(); ++n) trials(j, features[n]) = end_of(j)[n];
  }
  using enum LinearLoss::Derivatives;
  const bool is_whole = !loss_->leads_with_few();
  const LinearLoss::Evaluation at = loss_->evaluate(outcomes, trials, is_whole ? all : leading);

  for (Index j = 0; j < count; ++j) {
    const Index k = outcomes[j];
    Course& course = courses_[k];
    const LassoProblem& problem = course.problem;
    std::vector<double> slopes;
    for (const Index feature : problem.features) slopes.push_back(at.gradient(j, feature));
    const double before = course.loss + problem.penalty(problem.start);
    const double after = at.loss[j] + problem.penalty(end_of(j));
    // Scores in float blur the loss by about this share of it.
    const bool accepted = after <= before + 1e-7 * std::abs(course.loss) &&
                          as_array(slopes.data(), std::ssize(slopes)).allFinite();
    if (is_mine(k)) course.model.learn(problem, end_of(j), slopes, accepted);
    const double residual_before = course.residual;
    if (accepted) {
      for (const Index feature : problem.features) coefficients_(k, feature) = trials(j, feature);
      gradient_.row(k) = at.gradient.row(j);
      course.loss = at.loss[j];
      course.has_whole_gradient = is_whole;
      course.has_moved = true;
      examine(k);
    }
    judge_pace(course, residual_before);
    course.is_stalled = course.watch.stalled(accepted ? after : before, course.residual);
  }
}

}  // namespace pansurv
