#include "solvers/group_lasso.hpp"

#include <algorithm>
#include <numeric>

#include "core/timing.hpp"

namespace pansurv {
namespace {

Vector<float> weighted_curvatures(const LinearLoss& loss, const std::vector<double>& weights,
                                  Range outcomes) {
  Vector<float> curvatures(outcomes.size());
  for (Index k = outcomes.begin; k < outcomes.end; ++k) {
    // An outcome without events has no gradient and stays at zero; any curvature will do for it.
    const double curvature = weights[k] * loss.curvature(k);
    curvatures[k - outcomes.begin] = curvature > 0 ? static_cast<float>(curvature) : 1;
  }
  return curvatures;
}

Matrix<double> columns_of(const Matrix<double>& matrix, const std::vector<Index>& columns) {
  return matrix(Eigen::seqN(0, matrix.rows()), columns);
}

double largest_of(const Eigen::RowVectorXd& values) { return values.size() > 0 ? values.maxCoeff() : 0; }

}  // namespace

GroupLasso::GroupLasso(const Communicator& comm, LinearLoss& loss, std::vector<double> task_weights,
                       const Matrix<float>& covariance, double tolerance)
    : comm_(comm),
      loss_(&loss),
      task_weights_(std::move(task_weights)),
      covariance_(&covariance),
      mine_(comm.share(std::ssize(task_weights_))),
      tao_(comm, mine_.size(), covariance.rows(), tolerance,
           [this](const Matrix<double>& point, Matrix<double>& gradient) {
             return weighted_loss(point, gradient);
           }),
      hessian_(weighted_curvatures(loss, task_weights_, mine_)),
      coefficients_(Matrix<double>::Zero(mine_.size(), covariance.rows())) {
  loss.lead_with({});
  value_ = weighted_loss(coefficients_, gradient_);
  last_lambda_ = largest_lambda_ = largest_of(GroupPenalty(comm, 0).norms(gradient_));
}

template <class T>
Matrix<T> GroupLasso::all_rows(const Matrix<T>& mine) const {
  Matrix<T> all(std::ssize(task_weights_), mine.cols());
  all.middleRows(mine_.begin, mine_.size()) = mine;
  comm_.gather_in_place(all.data(), all.cols() * sizeof(T), comm_.shares(all.rows()));
  return all;
}

double GroupLasso::weighted_loss(const Matrix<double>& coefficients, Matrix<double>& gradient) {
  std::vector<Index> outcomes(task_weights_.size());
  std::iota(outcomes.begin(), outcomes.end(), 0);
  using enum LinearLoss::Derivatives;
  const LinearLoss::Evaluation at =
      loss_->evaluate(outcomes, all_rows(coefficients), whole_gradient_ ? all : leading);
  ++passes_;
  gradient = Vector<double>::Map(task_weights_.data() + mine_.begin, mine_.size()).asDiagonal() *
             at.gradient.middleRows(mine_.begin, mine_.size());
  return std::inner_product(at.loss.begin(), at.loss.end(), task_weights_.begin(), 0.0);
}

bool GroupLasso::solve(double lambda) {
  const Timed timed(Activity::optimiser);
  return tao_.solve([&] { iterate(lambda); });
}

void GroupLasso::iterate(double lambda) {
  const GroupPenalty penalty(comm_, lambda);
  // The strong rule: a feature's gradient seldom grows faster than lambda falls.
  admit(penalty.norms(gradient_), 2 * lambda - std::exchange(last_lambda_, lambda));
  while (true) {
    const Eigen::RowVectorXd violations = penalty.violations(coefficients_, gradient_);
    const double residual = largest_of(whole_gradient_ ? violations : violations(working_));
    if (!whole_gradient_ && residual <= tao_.tolerance()) {
      whole_gradient_ = true;
      value_ = tao_.evaluate(coefficients_, gradient_);
      continue;
    }
    if (!tao_.report(value_ + penalty.value(coefficients_), residual)) return;
    if (whole_gradient_) admit(violations, tao_.tolerance());
    step(penalty, residual);
  }
}

/// Adds the features whose sizes exceed the threshold to the working set.
void GroupLasso::admit(const Eigen::RowVectorXd& sizes, double threshold) {
  std::vector<Index> outside;
  std::vector<bool> inside(sizes.size());
  for (const Index feature : working_) inside[feature] = true;
  for (Index feature = 0; feature < sizes.size(); ++feature) {
    if (!inside[feature]) outside.push_back(feature);
  }
  const Index needed =
      std::ranges::count_if(outside, [&](Index feature) { return sizes[feature] > threshold; });
  if (needed == 0) return;
  // Each admission reorders the design, so the next in line come along.
  const Index wanted =
      std::max<Index>(64, round_up(std::ssize(working_) + needed, 16)) - std::ssize(working_);
  std::ranges::stable_sort(outside, std::greater(), [&](Index feature) { return sizes[feature]; });
  outside.resize(std::min(wanted, std::ssize(outside)));
  std::ranges::sort(outside);
  working_.insert(working_.end(), outside.begin(), outside.end());
  update_working_set();
}

void GroupLasso::update_working_set() {
  loss_->lead_with(working_);
  hessian_.set_covariance((*covariance_)(working_, working_));
}

void GroupLasso::step(const GroupPenalty& penalty, double residual) {
  const Matrix<double> start = columns_of(coefficients_, working_);
  const Matrix<double> slope = columns_of(gradient_, working_);
  hessian_.prepare();
  const double accuracy = std::max(0.02 * residual, 0.4 * tao_.tolerance());
  const Matrix<double> end = penalty.minimise_model(start, slope, hessian_, damping_, accuracy);
  Matrix<double> trial = coefficients_;
  trial(Eigen::seqN(0, trial.rows()), working_) = end;

  // Leaving features out of the gradient pays only if they are most, since a check of all must follow.
  const bool was_whole = std::exchange(whole_gradient_, 2 * std::ssize(working_) > trial.cols());
  Matrix<double> gradient;
  const double value = tao_.evaluate(trial, gradient);
  if (std::isfinite(value)) {
    hessian_.learn((end - start).cast<float>(), (columns_of(gradient, working_) - slope).cast<float>());
  }

  // Scores in float blur the loss by about this share of it.
  const double noise = 1e-7 * std::abs(value_);
  if (value + penalty.value(end) <= value_ + penalty.value(start) + noise) {
    coefficients_ = std::move(trial);
    gradient_ = std::move(gradient);
    value_ = value;
    damping_ = std::max(1.0, damping_ / 2);
  } else {
    whole_gradient_ = was_whole;
    damping_ *= 3;
  }
}

Archive GroupLasso::state() {
  Archive state;
  state.put("working", working_);
  state.put_matrix("coefficients", all_rows(coefficients_));
  state.put_matrix("gradient", all_rows(gradient_));
  state.put("scalars", std::vector{value_, damping_, last_lambda_, whole_gradient_ ? 1.0 : 0.0});
  state.put_scalar("passes", passes_);
  int count = 0;
  for (const SecantHessian::Secant& secant : hessian_.secants()) {
    state.put_matrix(fmt::format("step/{}", count), all_rows(secant.step));
    state.put_matrix(fmt::format("surprise/{}", count++), all_rows(secant.surprise));
  }
  return state;
}

void GroupLasso::restore(const Archive& state) {
  const auto my_rows = [&]<class T>(const std::string& name, T) -> Matrix<T> {
    return state.matrix<Matrix<T>>(name).middleRows(mine_.begin, mine_.size());
  };
  working_ = state.get<Index>("working");
  coefficients_ = my_rows("coefficients", 0.0);
  gradient_ = my_rows("gradient", 0.0);
  const std::vector<double>& scalars = state.get<double>("scalars");
  value_ = scalars[0];
  damping_ = scalars[1];
  last_lambda_ = scalars[2];
  whole_gradient_ = scalars[3] != 0;
  passes_ = state.scalar<Index>("passes");
  for (int count = 0; state.has(fmt::format("step/{}", count)); ++count) {
    hessian_.secants().push_back(
        {my_rows(fmt::format("step/{}", count), 0.0F), my_rows(fmt::format("surprise/{}", count), 0.0F)});
  }
  update_working_set();
}

}  // namespace pansurv
