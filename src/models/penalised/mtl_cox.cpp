#include "models/penalised/mtl_cox.hpp"

#include <cmath>
#include <numeric>

#include "models/linear/gpu_terms.hpp"
#include "models/linear/regression.hpp"
#include "models/penalised/judged_path.hpp"
#include "parallel/progress.hpp"
#include "solvers/proximal_newton.hpp"

namespace pansurv {
namespace {

std::vector<double> task_weights_of(const FitJob& job, const LinearLoss& loss,
                                    MtlCoxModel::TaskWeights rule) {
  using enum MtlCoxModel::TaskWeights;
  std::vector<double> weights;
  for (const OutcomeCounts& counts : count_outcomes(job.comm, job.training.follow_up)) {
    double divisor = 1;
    if (rule == events) divisor = std::sqrt(loss.curvature(std::ssize(weights)));
    if (rule == participants) divisor = static_cast<double>(counts.at_risk);
    weights.push_back(divisor > 0 ? 1 / divisor : 0);
  }
  return weights;
}

/// The points of the path so far.
struct PathRecord {
  Index size() const { return std::ssize(lambdas); }
  Index best() const { return std::ranges::min_element(held_out) - held_out.begin(); }

  Archive archive(Index terms, Index outcomes, std::vector<double> values) const {
    Archive path;
    path.put("lambda", lambdas);
    path.put("validation_loss", held_out);
    path.put("converged", converged);
    if (!values.empty()) path.put("coefficients", std::move(values), {size(), terms, outcomes});
    return path;
  }
  void restore(const Archive& path, bool keeps_coefficients) {
    lambdas = path.get<double>("lambda");
    held_out = path.get<double>("validation_loss");
    converged = path.get<std::uint8_t>("converged");
    if (keeps_coefficients) coefficients = path.get<double>("coefficients");
  }

  std::vector<double> lambdas;
  std::vector<double> held_out;
  std::vector<std::uint8_t> converged;
  std::vector<double> coefficients;  ///< per original unit, and on the root only
};

bool path_goes_on(const PathRecord& record, const PathOptions& options, double step, Index terms) {
  if (record.size() == 0) return true;
  const Index since_best = record.size() - 1 - record.best();
  if (options.out_of_patience(since_best, terms, 2)) return false;
  if (record.size() < options.lambdas) return true;
  return !options.lambda_ratio && since_best == 0 &&
         std::pow(step, record.size()) >= PathOptions::least_lambda_ratio;
}

}  // namespace

void MtlCoxModel::declare(Keys& keys) {
  options_.declare(keys, "`auto` is 0.01, and goes on in the same steps while validation improves.");
  keys.choice(
      "task_weights", task_weights_, {"events", "participants", "none"},
      "Each outcome's loss is divided by the square root of its events, by its participants at risk, or "
      "by nothing.");
  declare_terms(keys);
  declare_time_varying(keys);
}

void MtlCoxModel::check(const FitJob& job) const {
  LinearModel::check(job);
  options_.factors(job);
  require_gpus_hold_design(job, true);
}

Archive MtlCoxModel::fit(const FitJob& job) const {
  const Index terms = job.encoder.terms();
  const Index outcomes = job.outcomes.size();
  PathDesigns designs(job, 0);
  JudgedPath<ProximalNewton> path(job, designs, cox_losses(job, *this));
  const std::vector<double> task_weights = task_weights_of(job, path.loss(), task_weights_);
  path.start(task_weights, options_.factors(job), options_.tolerance);
  const auto solution = [&] {
    Matrix<double> coefficients = path.solver().coefficients();
    for (Index k = 0; k < outcomes; ++k) {
      if (path.loss().curvature(k) == 0) coefficients.row(k).setConstant(not_a_number);
    }
    return coefficients;
  };
  PathRecord record;
  const bool keeps_coefficients = job.comm.is_root() && keeps_whole_path(job);
  Matrix<double> chosen;
  if (const std::optional<Archive> saved = job.checkpoint.load()) {
    path.restore(saved->under("solvers"));
    record.restore(saved->under("path"), keeps_coefficients);
    chosen = saved->matrix<Matrix<double>>("chosen");
  }

  // Without any event the gradient is zero, and so is the solution at any lambda.
  const double largest = path.solver().largest_lambda() > 0 ? path.solver().largest_lambda() : 1;
  const double step = options_.step();
  Progress progress(job.comm, job.label, options_.lambdas, static_cast<double>(record.size()));
  if (keeps_coefficients) record.coefficients.reserve(options_.lambdas * terms * outcomes);
  while (path_goes_on(record, options_, step, terms)) {
    const double lambda = largest * std::pow(step, record.size());
    const auto advance = [&](int most_steps) {
      const std::vector<double> losses = path.advance(lambda, most_steps);
      return std::inner_product(losses.begin(), losses.end(), task_weights.begin(), 0.0);
    };
    // A wide path gives up at a point that is slow to solve and already worse than the best. After one worse
    // point it expects another, and the first step tells.
    const int first_look = record.size() > 0 && record.best() < record.size() - 1 ? 1 : 4;
    constexpr int unlimited = std::numeric_limits<int>::max();
    const bool may_give_up = options_.ends_itself(terms) && record.size() > 0;
    double held_out = advance(may_give_up ? first_look : unlimited);
    if (may_give_up && !path.converged()) {
      if (held_out > record.held_out[record.best()]) break;
      held_out = advance(unlimited);
    }
    record.lambdas.push_back(lambda);
    record.held_out.push_back(held_out);
    record.converged.push_back(path.converged() ? 1 : 0);
    const Matrix<double> point = solution();
    if (record.best() == record.size() - 1) chosen = point;
    if (keeps_coefficients) {
      const Matrix<double> original = per_original_unit(point, job.encoder);
      record.coefficients.insert(record.coefficients.end(), original.data(),
                                 original.data() + original.size());
    }
    progress.update(static_cast<double>(record.size()), fmt::format("lambda {}", record.size()));
    job.checkpoint.offer([&] {
      Archive state;
      state.insert("solvers", path.state());
      state.insert("path", record.archive(terms, outcomes, record.coefficients));
      state.put_matrix("chosen", chosen);
      return state;
    });
  }

  Archive fit;
  store_coefficients(fit, chosen, job.encoder);
  fit.put("log_likelihood", path.log_likelihoods(chosen));
  fit.put("task_weights", task_weights);
  fit.put_scalar("lambda", record.lambdas[record.best()]);
  fit.insert("path", record.archive(terms, outcomes, std::move(record.coefficients)));
  fit.put_scalar("path/chosen", record.best());
  fit.put_scalar("path/passes", path.solver().passes());

  FitNotes notes;
  note_weightless_outcomes(job, path.loss(), notes);
  note_constant_terms(job.encoder, notes);
  if (record.best() == 0)
    notes.add(FitNotes::all, FitNotes::all, NoteKind::remark,
              "no term improved the validation loss, so every coefficient is zero");
  if (const Index missed = std::ranges::count(record.converged, 0); missed > 0) {
    notes.add(FitNotes::all, FitNotes::all, NoteKind::remark,
              fmt::format("{} lambdas missed the tolerance; see /path/converged", missed));
  }
  notes.store_in(fit);
  return fit;
}

}  // namespace pansurv
