#include "solvers/proximal_newton.hpp"

#include <algorithm>

#include "core/timing.hpp"
#include "solvers/stall_watch.hpp"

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

ProximalNewton::ProximalNewton(const Communicator& comm, LinearLoss& loss, std::vector<double> task_weights,
                               Eigen::RowVectorXd factors, const TermCovariance& covariance, double tolerance)
    : comm_(comm),
      loss_(&loss),
      task_weights_(std::move(task_weights)),
      factors_(std::move(factors)),
      covariance_(&covariance),
      mine_(comm.share(std::ssize(task_weights_))),
      tao_(comm, mine_.size(), covariance.features(), tolerance,
           [this](const Matrix<double>& point, Matrix<double>& gradient) {
             return weighted_loss(point, gradient);
           }),
      hessian_(weighted_curvatures(loss, task_weights_, mine_)),
      case_terms_(loss, std::ssize(task_weights_), mine_, covariance.features()),
      coefficients_(Matrix<double>::Zero(mine_.size(), covariance.features())),
      drift_(coefficients_) {
  for (Index feature = 0; feature < factors_.size(); ++feature) {
    if (factors_[feature] == 0) working_.push_back(feature);
  }
  loss.lead_with(working_);
  weighted_loss_ = weighted_loss(coefficients_, gradient_);
  shares_ = trial_shares_;
  if (!working_.empty()) fit_unpenalised();
  const Eigen::RowVectorXd entry_lambdas = GroupPenalty(comm, 1, factors_).entry_lambdas(gradient_);
  last_lambda_ = largest_lambda_ = largest_of((factors_.array() > 0).select(entry_lambdas, 0.0));
}

/// Lambda is here only the unit of the tolerance: a tenth of the gradient's sampling error.
void ProximalNewton::fit_unpenalised() {
  update_working_set();
  for (Index k = 0; k < std::ssize(task_weights_); ++k) {
    last_lambda_ = std::max(last_lambda_, 0.1 * task_weights_[k] * std::sqrt(loss_->curvature(k)));
  }
  if (last_lambda_ == 0) return;
  const Eigen::RowVectorXd factors = factors_;
  factors_ *= 1e12;
  solve(last_lambda_);
  factors_ = factors;
}

template <class T>
Matrix<T> ProximalNewton::all_rows(const Matrix<T>& mine) const {
  Matrix<T> all(std::ssize(task_weights_), mine.cols());
  all.middleRows(mine_.begin, mine_.size()) = mine;
  comm_.gather_in_place(all.data(), all.cols() * sizeof(T), comm_.shares(all.rows()));
  return all;
}

double ProximalNewton::weighted_loss(const Matrix<double>& coefficients, Matrix<double>& gradient) {
  std::vector<Index> outcomes;
  for (Index k = 0; k < std::ssize(task_weights_); ++k) {
    if (task_weights_[k] > 0) outcomes.push_back(k);
  }
  Matrix<double> points = all_rows(coefficients);
  if (std::ssize(outcomes) < points.rows()) points = points(outcomes, Eigen::seqN(0, points.cols())).eval();
  using enum LinearLoss::Derivatives;
  const LinearLoss::Evaluation at = loss_->evaluate(outcomes, points, whole_gradient_ ? all : leading);
  ++passes_;
  gradient.setZero(mine_.size(), points.cols());
  trial_shares_.setZero(mine_.size(), at.case_shares.cols());
  double total = 0;
  for (Index j = 0; j < std::ssize(outcomes); ++j) {
    const Index k = outcomes[j];
    total += task_weights_[k] * at.loss[j];
    if (k < mine_.begin || k >= mine_.end) continue;
    gradient.row(k - mine_.begin) = task_weights_[k] * at.gradient.row(j);
    if (at.case_shares.size() > 0) trial_shares_.row(k - mine_.begin) = at.case_shares.row(j);
  }
  return total;
}

bool ProximalNewton::solve(double lambda, int most_steps) {
  const Timed timed(Activity::optimiser);
  return tao_.solve([&] { iterate(lambda, most_steps); });
}

void ProximalNewton::iterate(double lambda, int most_steps) {
  const bool is_new = lambda != last_lambda_;
  const GroupPenalty penalty(comm_, lambda, factors_);
  // The strong rule has a feature's gradient grow as fast as lambda falls. Most grow far more slowly, and
  // letting in all the noise one lambda early costs more than the odd second check.
  const double fall = std::max(0.0, std::exchange(last_lambda_, lambda) - lambda);
  admit(penalty.entry_lambdas(gradient_), lambda - fall / 3);
  StallWatch watch;
  for (int steps = 0;;) {
    const Eigen::RowVectorXd violations = penalty.violations(coefficients_, gradient_);
    const double residual = largest_of(whole_gradient_ ? violations : violations(working_));
    if (!whole_gradient_ && residual <= tao_.tolerance()) {
      whole_gradient_ = true;
      weighted_loss_ = tao_.evaluate(coefficients_, gradient_);
      continue;
    }
    if (steps == 1 && is_new) first_residual_ = residual;
    const double objective = weighted_loss_ + penalty.value(coefficients_);
    if (!tao_.report(objective, residual) || steps == most_steps || watch.stalled(objective, residual))
      return;
    if (whole_gradient_) admit(violations, tao_.tolerance());
    step(lambda, residual, steps++ == 0 && is_new);
  }
}

/// Adds the features whose sizes exceed the threshold to the working set.
void ProximalNewton::admit(const Eigen::RowVectorXd& sizes, double threshold) {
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

void ProximalNewton::update_working_set() {
  loss_->lead_with(working_);
  case_terms_.set_features(working_);
  hessian_.set_covariance(covariance_->among(working_));
}

void ProximalNewton::step(double lambda, double residual, bool is_first) {
  const GroupPenalty penalty(comm_, lambda, factors_(working_));
  const Matrix<double> start = columns_of(coefficients_, working_);
  const Matrix<double> slope = columns_of(gradient_, working_);
  hessian_.prepare();
  const double accuracy = std::max((is_first ? 0.002 : 0.02) * residual, 0.3 * tao_.tolerance());
  const Vector<double> weights = Vector<double>::Map(task_weights_.data() + mine_.begin, mine_.size());
  const auto curve = [&](const Matrix<float>& steps, Matrix<float>& slopes) {
    case_terms_.add_slopes(shares_, weights, steps, slopes);
    hessian_.add_skewed_slopes(start, steps, slopes);
  };
  // Along a smooth path each first step misses by nearly what the last one did, so allowing for that often
  // saves the second.
  const Matrix<double> aim = is_first ? slope + columns_of(drift_, working_) : slope;
  const Matrix<double> end = penalty.minimise_model(start, aim, hessian_, damping_, curve, accuracy);
  Matrix<double> trial = coefficients_;
  trial(Eigen::seqN(0, trial.rows()), working_) = end;

  // Every feature must be checked at the solution. A step that is likely to reach it does that in its own
  // pass.
  const double likely_residual = is_first ? first_residual_ : residual / 5;
  const bool was_whole =
      std::exchange(whole_gradient_, !loss_->leads_with_few() || likely_residual < 0.9 * tao_.tolerance());
  Matrix<double> gradient;
  const double value = tao_.evaluate(trial, gradient);
  if (std::isfinite(value)) {
    // The Hessian learns only what the cases do not explain.
    const Matrix<float> moved = (end - start).cast<float>();
    Matrix<float> explained = Matrix<float>::Zero(moved.rows(), moved.cols());
    curve(moved, explained);
    const Matrix<float> change = (columns_of(gradient, working_) - slope).cast<float>() - explained;
    if (is_first)
      drift_(Eigen::seqN(0, drift_.rows()), working_) = (change - hessian_.times(moved)).cast<double>();
    hessian_.learn(moved, change);
  }

  // Scores in float blur the loss by about this share of it.
  const double penalty_before = penalty.value(start);
  if (!(value + penalty.value(end) <= weighted_loss_ + penalty_before + 1e-7 * std::abs(weighted_loss_))) {
    damping_ *= 3;
    drift_.setZero();
    whole_gradient_ = was_whole;
    return;
  }
  damping_ = std::max(1.0, damping_ / 2);
  coefficients_ = std::move(trial);
  gradient_ = std::move(gradient);
  weighted_loss_ = value;
  shares_ = trial_shares_;
}

Archive ProximalNewton::state() {
  Archive state;
  state.put("working", working_);
  state.put_matrix("coefficients", all_rows(coefficients_));
  state.put_matrix("gradient", all_rows(gradient_));
  state.put("scalars", std::vector{last_lambda_, whole_gradient_ ? 1.0 : 0.0, weighted_loss_, damping_,
                                   first_residual_});
  state.put_matrix("shares", all_rows(shares_));
  state.put_matrix("drift", all_rows(drift_));
  state.put_scalar("passes", passes_);
  int count = 0;
  for (const SecantHessian::Secant& secant : hessian_.secants()) {
    state.put_matrix(fmt::format("step/{}", count), all_rows(secant.step));
    state.put_matrix(fmt::format("residual/{}", count++), all_rows(secant.residual));
  }
  return state;
}

void ProximalNewton::restore(const Archive& state) {
  const auto my_rows = [&]<class T>(const std::string& name, T) -> Matrix<T> {
    return state.matrix<Matrix<T>>(name).middleRows(mine_.begin, mine_.size());
  };
  working_ = state.get<Index>("working");
  coefficients_ = my_rows("coefficients", 0.0);
  gradient_ = my_rows("gradient", 0.0);
  const std::vector<double>& scalars = state.get<double>("scalars");
  last_lambda_ = scalars[0];
  whole_gradient_ = scalars[1] != 0;
  weighted_loss_ = scalars[2];
  damping_ = scalars[3];
  first_residual_ = scalars[4];
  shares_ = my_rows("shares", 0.0F);
  drift_ = my_rows("drift", 0.0);
  passes_ = state.scalar<Index>("passes");
  hessian_.secants().clear();
  for (int count = 0; state.has(fmt::format("step/{}", count)); ++count) {
    hessian_.secants().push_back(
        {my_rows(fmt::format("step/{}", count), 0.0F), my_rows(fmt::format("residual/{}", count), 0.0F)});
  }
  update_working_set();
}

}  // namespace pansurv
