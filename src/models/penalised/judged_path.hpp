#pragma once

#include <deque>

#include "models/linear/linear_model.hpp"
#include "models/training_range.hpp"
#include "solvers/design.hpp"
#include "solvers/linear_loss.hpp"
#include "solvers/term_covariance.hpp"

namespace pansurv {

/// The terms that every path of one fit reads.
struct PathDesigns {
  /// `own` is as for design_of. Collective.
  PathDesigns(const FitJob& job, Index own);

  TrainingRange range;
  Design<float> training;
  Design<float> validation;
  TermCovariance covariance;
};

/// Whether a model file gets the coefficients at every lambda. For thousands of rare terms, nearly all those
/// are zeros, and writing them would take longer than the fit.
bool keeps_whole_path(const FitJob& job);

/// Makes the loss of a job's outcomes for a sample whose people count with the given frequencies, or else
/// once.
using MakeLoss = std::function<std::shared_ptr<LinearLoss>(const Sample& sample, Design<float>& design,
                                                           const std::vector<int>& frequencies)>;

MakeLoss cox_losses(const FitJob& job, const LinearModel& model);

/// The losses of the path on all training people, and of whatever judges each lambda: the validation people,
/// or else the paths of an inner cross-validation. Every member is collective.
class PathLosses {
 public:
  /// The first loss that it makes is that of all training people.
  PathLosses(const FitJob& job, PathDesigns& designs, const MakeLoss& make_loss);

  const LinearLoss& loss() const { return *losses_.front(); }
  /// Of the training people; NaN for an outcome that cannot be fitted.
  std::vector<double> log_likelihoods(const Matrix<double>& coefficients);

 protected:
  /// For the path of one of losses_.
  std::vector<double> weights_for(std::size_t path, std::vector<double> task_weights) const;
  /// Adds the open outcomes' losses among the people whom one path holds out.
  void judge(std::size_t fold, const Matrix<double>& coefficients, std::vector<double>& held_out);

  const FitJob* job_;
  PathDesigns* designs_;
  std::vector<Index> open_;  ///< the outcomes that have weight
  std::vector<std::shared_ptr<LinearLoss>> losses_;
  std::vector<std::shared_ptr<LinearLoss>> judges_;
};

/// Those paths, each with a ProximalNewton or a LassoSolver. Every member is collective.
template <class Solver>
class JudgedPath : public PathLosses {
 public:
  using PathLosses::PathLosses;

  /// Comes before all that follows. `penalty` is as the solver takes it.
  template <class Penalty>
  void start(const std::vector<double>& task_weights, const Penalty& penalty, double tolerance) {
    open_ = places_in({0, std::ssize(task_weights)});
    std::erase_if(open_, [&](Index k) { return task_weights[k] == 0; });
    for (std::size_t path = 0; path < losses_.size(); ++path) {
      solvers_.emplace_back(job_->comm, *losses_[path], weights_for(path, task_weights), penalty,
                            designs_->covariance, tolerance);
    }
  }
  Solver& solver() { return solvers_.front(); }
  /// As in LassoSolver, for every path.
  void reweigh(const std::vector<double>& factors) {
    for (Solver& solver : solvers_) solver.reweigh(factors);
    std::erase_if(open_, [&](Index k) { return factors[k] == 0; });
  }

  /// Solves at this lambda, and returns each outcome's loss among the people held out; 0 if it has no weight.
  std::vector<double> advance(double lambda, int most_steps = std::numeric_limits<int>::max()) {
    converged_ = solver().solve(lambda, most_steps);
    std::vector<double> held_out(job_->outcomes.size());
    for (std::size_t fold = 0; fold < judges_.size(); ++fold) {
      Solver& judged = solvers_.size() > 1 ? solvers_[fold + 1] : solver();
      if (solvers_.size() > 1) judged.solve(lambda, most_steps);
      judge(fold, judged.coefficients(), held_out);
    }
    return held_out;
  }
  /// Whether the path on all training people did, at the last lambda.
  bool converged() const { return converged_; }

  Archive state() {
    Archive state;
    const std::span<const Index> leading = designs_->training.leading();
    state.put("leading", std::vector(leading.begin(), leading.end()));
    for (std::size_t s = 0; s < solvers_.size(); ++s) state.insert(std::to_string(s), solvers_[s].state());
    return state;
  }
  void restore(const Archive& state) {
    designs_->training.lead_with(state.get<Index>("leading"));
    for (std::size_t s = 0; s < solvers_.size(); ++s) solvers_[s].restore(state.under(std::to_string(s)));
  }

 private:
  std::deque<Solver> solvers_;
  bool converged_ = false;
};

}  // namespace pansurv
