#include "models/mtl_cox.hpp"

#include <cmath>
#include <deque>
#include <numeric>

#include "parallel/progress.hpp"
#include "solvers/group_lasso.hpp"
#include "solvers/linear_cox.hpp"

namespace pansurv {
namespace {

constexpr double usual_lambda_ratio = 0.01;
/// Below this share of the largest lambda, float scores could no longer meet the tolerance.
constexpr double least_lambda_ratio = 1e-4;
constexpr int inner_folds = 5;

/// Some people's Cox loss.
struct CoxSample {
  CoxSample(const FitJob& job, const Timeline& timeline, Design<float>& design, std::vector<int> weights)
      : risk_sets(job.comm, timeline, job.time.ties, std::move(weights)), loss(design, risk_sets) {}

  RiskSets risk_sets;
  LinearCox<float> loss;
};

/// The path on all training people, and beside it whatever judges each lambda: the validation people, or else
/// the paths of an inner cross-validation.
class JudgedPath {
 public:
  JudgedPath(const FitJob& job, const MtlCoxModel::Options& options)
      : job_(job),
        timeline_(job.comm, job.training.follow_up, job.time.scale),
        design_(job.terms_of<float>(job.training)),
        validation_design_(job.terms_of<float>(job.validation)),
        covariance_(design_.covariance(job.comm)),
        outcomes_(timeline_.outcomes()) {
    std::iota(outcomes_.begin(), outcomes_.end(), 0);
    CoxSample& everyone = samples_.emplace_back(job, timeline_, design_, job.training.weights);
    weigh_tasks(options.task_weights);
    solvers_.emplace_back(job.comm, everyone.loss, task_weights_, covariance_, options.tolerance);
    if (job.validation.people > 0) {
      judges_.emplace_back(job, Timeline(job.comm, job.validation.follow_up, job.time.scale),
                           validation_design_, std::vector<int>());
    } else {
      for (int fold = 0; fold < inner_folds; ++fold) add_inner_fold(fold, options.tolerance);
    }
  }

  GroupLasso& solver() { return solvers_.front(); }
  const std::vector<double>& task_weights() const { return task_weights_; }
  Index events(Index outcome) const { return samples_.front().risk_sets.outcome(outcome).events; }
  std::vector<double> losses(const Matrix<double>& coefficients) {
    return losses(samples_.front(), coefficients);
  }

  /// Solves at this lambda, and returns the weighted loss of the people held out.
  double advance(double lambda, bool& converged) {
    converged = solver().solve(lambda);
    double held_out = 0;
    for (std::size_t fold = 0; fold < judges_.size(); ++fold) {
      GroupLasso& judged = solvers_.size() > 1 ? solvers_[fold + 1] : solver();
      if (solvers_.size() > 1) judged.solve(lambda);
      judges_[fold].loss.lead_with(design_.leading());
      const std::vector<double> each = losses(judges_[fold], judged.coefficients());
      held_out = std::inner_product(each.begin(), each.end(), task_weights_.begin(), held_out);
    }
    return held_out;
  }

  Archive state() {
    Archive state;
    state.put("leading", std::vector(design_.leading().begin(), design_.leading().end()));
    for (std::size_t s = 0; s < solvers_.size(); ++s) state.insert(std::to_string(s), solvers_[s].state());
    return state;
  }
  void restore(const Archive& state) {
    design_.lead_with(state.get<Index>("leading"));
    for (std::size_t s = 0; s < solvers_.size(); ++s) solvers_[s].restore(state.under(std::to_string(s)));
  }

 private:
  std::vector<double> losses(CoxSample& sample, const Matrix<double>& coefficients) const {
    return sample.loss.evaluate(outcomes_, coefficients, LinearLoss::Derivatives::none).loss;
  }

  void weigh_tasks(MtlCoxModel::TaskWeights rule) {
    using enum MtlCoxModel::TaskWeights;
    const std::vector<OutcomeCounts> counts = count_outcomes(job_.comm, job_.training.follow_up);
    for (const Index k : outcomes_) {
      double divisor = 1;
      if (rule == events) divisor = std::sqrt(this->events(k));
      if (rule == participants) divisor = static_cast<double>(counts[k].at_risk);
      task_weights_.push_back(divisor > 0 ? 1 / divisor : 0);
    }
  }

  void add_inner_fold(int fold, double tolerance) {
    std::vector<int> kept;
    std::vector<int> held_out;
    for (Index i = 0; i < timeline_.people(); ++i) {
      const int weight = samples_.front().risk_sets.weight(i);
      const bool out = static_cast<int>(job_.training.inner_lots[i] * inner_folds) == fold;
      kept.push_back(out ? 0 : weight);
      held_out.push_back(out ? weight : 0);
    }
    judges_.emplace_back(job_, timeline_, design_, held_out);
    // Scaled up to the size of the whole sample, so that a lambda means the same in every fold.
    std::vector<double> weights = task_weights_;
    for (double& weight : weights) weight *= inner_folds / (inner_folds - 1.0);
    solvers_.emplace_back(job_.comm, samples_.emplace_back(job_, timeline_, design_, kept).loss, weights,
                          covariance_, tolerance);
  }

  const FitJob& job_;
  Timeline timeline_;
  Design<float> design_;
  Design<float> validation_design_;
  Matrix<float> covariance_;
  std::vector<Index> outcomes_;
  std::vector<double> task_weights_;
  std::deque<CoxSample> samples_;
  std::deque<CoxSample> judges_;
  std::deque<GroupLasso> solvers_;
};

/// The points of the path so far.
struct PathRecord {
  Index size() const { return std::ssize(lambdas); }
  Index best() const { return std::ranges::min_element(held_out) - held_out.begin(); }

  Archive archive(Index terms, Index outcomes, std::vector<double> values) const {
    Archive path;
    path.put("lambda", lambdas);
    path.put("validation_loss", held_out);
    path.put("converged", converged);
    path.put("coefficients", std::move(values), {size(), terms, outcomes});
    return path;
  }
  void restore(const Archive& path, bool is_root) {
    lambdas = path.get<double>("lambda");
    held_out = path.get<double>("validation_loss");
    converged = path.get<std::uint8_t>("converged");
    if (is_root) coefficients = path.get<double>("coefficients");
  }

  std::vector<double> lambdas;
  std::vector<double> held_out;
  std::vector<std::uint8_t> converged;
  std::vector<double> coefficients;  ///< per original unit, and on the root only
};

bool path_goes_on(const PathRecord& record, const MtlCoxModel::Options& options, double step) {
  if (record.size() == 0) return true;
  const Index since_best = record.size() - 1 - record.best();
  if (options.patience > 0 && since_best >= options.patience) return false;
  if (record.size() < options.lambdas) return true;
  return !options.lambda_ratio && since_best == 0 && std::pow(step, record.size()) >= least_lambda_ratio;
}

}  // namespace

void MtlCoxModel::declare(Keys& keys) {
  keys.add("lambdas", options_.lambdas, "Points on the path, which starts where every coefficient is zero.")
      .at_least(2)
      .at_most(1000);
  keys.add("lambda_ratio", options_.lambda_ratio,
           "The last lambda over the first. `auto` is 0.01, and goes on in the same steps while validation "
           "improves.")
      .at_least(least_lambda_ratio)
      .below(1)
      .unset_as("auto");
  keys.choice(
      "task_weights", options_.task_weights, {"events", "participants", "none"},
      "Each outcome's loss is divided by the square root of its events, by its participants at risk, or "
      "by nothing.");
  keys.add("tolerance", options_.tolerance, "The largest KKT residual, as a share of lambda.")
      .at_least(1e-5)
      .at_most(0.1);
  keys.add("patience", options_.patience,
           "End the path after this many lambdas without a better validation loss; 0 solves all of it.")
      .at_least(0);
}

Archive MtlCoxModel::fit(const FitJob& job) const {
  const Index terms = job.encoder.terms();
  const Index outcomes = job.outcomes.size();
  JudgedPath path(job, options_);
  const auto solution = [&] {
    Matrix<double> coefficients = path.solver().coefficients();
    for (Index k = 0; k < outcomes; ++k) {
      if (path.events(k) == 0) coefficients.row(k).setConstant(not_a_number);
    }
    return coefficients;
  };
  PathRecord record;
  Matrix<double> chosen;
  if (const std::optional<Archive> saved = job.checkpoint.load()) {
    path.restore(saved->under("solvers"));
    record.restore(saved->under("path"), job.comm.is_root());
    chosen = saved->matrix<Matrix<double>>("chosen");
  }

  // Without any event the gradient is zero, and so is the solution at any lambda.
  const double largest = path.solver().largest_lambda() > 0 ? path.solver().largest_lambda() : 1;
  const double step =
      std::pow(options_.lambda_ratio.value_or(usual_lambda_ratio), 1.0 / (options_.lambdas - 1));
  Progress progress(job.comm, job.label, options_.lambdas, static_cast<double>(record.size()));
  if (job.comm.is_root()) record.coefficients.reserve(options_.lambdas * terms * outcomes);
  while (path_goes_on(record, options_, step)) {
    bool converged = false;
    record.lambdas.push_back(largest * std::pow(step, record.size()));
    record.held_out.push_back(path.advance(record.lambdas.back(), converged));
    record.converged.push_back(converged ? 1 : 0);
    const Matrix<double> point = solution();
    if (record.best() == record.size() - 1) chosen = point;
    if (job.comm.is_root()) {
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
  std::vector<double> likelihoods = path.losses(chosen.array().isNaN().select(0.0, chosen));
  for (Index k = 0; k < outcomes; ++k) likelihoods[k] *= path.events(k) > 0 ? -1 : not_a_number;
  fit.put("log_likelihood", likelihoods);
  fit.put("task_weights", path.task_weights());
  fit.put_scalar("lambda", record.lambdas[record.best()]);
  fit.insert("path", record.archive(terms, outcomes, std::move(record.coefficients)));
  fit.put_scalar("path/chosen", record.best());
  fit.put_scalar("path/passes", path.solver().passes());

  FitNotes notes;
  for (Index term = 0; term < terms; ++term) {
    if (job.encoder.deviations()[term] == 0)
      notes.add(FitNotes::all, term, "dropped: constant among those at risk");
  }
  if (const Index missed = std::ranges::count(record.converged, 0); missed > 0) {
    notes.add(FitNotes::all, FitNotes::all,
              fmt::format("{} lambdas missed the tolerance; see /path/converged", missed));
  }
  notes.store_in(fit);
  return fit;
}

}  // namespace pansurv
