#include "models/penalised/lasso_paths.hpp"

#include <map>
#include <numeric>

#include "models/linear/episode_terms.hpp"
#include "models/linear/regression.hpp"
#include "models/penalised/optimism.hpp"
#include "parallel/progress.hpp"
#include "solvers/lasso_solver.hpp"
#include "survival/risk_sets.hpp"

namespace pansurv {
namespace {

/// For each of the training people, the episode of their first event; empty without episodes.
std::vector<Index> episodes_of_events(const FitJob& job, Index outcome) {
  const Sample& sample = job.training;
  std::vector<Index> episodes(episodes_of(job, sample) != nullptr ? sample.rows.size() : 0, -1);
  for (Index i = 0; i < std::ssize(episodes); ++i) {
    for (const Record& record : sample.follow_up.records_of(i)) {
      if (record.outcome == outcome)
        episodes[i] = episodes_of(job, sample)->follow_up.holding(i, record.time).value_or(-1);
    }
  }
  return episodes;
}

/// glmnet's penalty, and what it divides each outcome's loss by.
struct LassoScaling {
  LassoScaling(const FitJob& job, const LinearModel& model, const LassoOptions& options, LabelRule rule,
               const Design<float>& design) {
    const std::vector<std::vector<Label>> labels =
        labels_of(part_of(job.training.follow_up, job.outcomes), rule);
    std::vector<double> weights =
        case_weights(job.training.weights, model.sampling_weights(job, job.training));
    weights.resize(design.people(), 1);
    people.resize(labels.size());
    // Fewer validation events than this choose lambda little better than chance.
    constexpr Index ample_events = 50;
    const std::vector<OutcomeCounts> judges =
        count_outcomes(job.comm, part_of(job.validation.follow_up, job.outcomes));
    for (Index k = 0; k < std::ssize(labels) && job.validation.people > 0; ++k) {
      if (judges[k].events < ample_events)
        optimism.try_emplace(k, job.comm, design, labels[k], weights,
                             episodes_of_events(job, job.outcomes.begin + k));
    }
    const Matrix<double> deviations =
        design.deviations_within(job.comm, std::ssize(labels), [&](Index k, Index i) {
          const double weight = labels[k][i] == Label::masked ? 0 : weights[i];
          people[k] += weight;
          return weight;
        });
    job.comm.sum(people);

    const Eigen::RowVectorXd factors = options.path.factors(job);
    shape.factors.setZero(design.features());
    shape.factors.tail(factors.size()) = factors / factors.mean();
    shape.scales = (deviations.array() > 0).select(deviations, 1.0);
    // Terms that change keep the deviations of all the episodes, since those of baseline may be near zero.
    if (episodes_of(job, job.training) != nullptr) shape.scales.setOnes();
    shape.ridge = (1 - options.alpha) / options.alpha;
  }

  /// The least lambda that holds an outcome's penalised coefficients at zero against its gradient.
  double entry_lambda(Index outcome, const Matrix<double>& gradient) const {
    const auto thresholds = shape.factors.array() * shape.scales.row(outcome).array();
    return (thresholds > 0).select(gradient.row(outcome).array().abs() / thresholds, 0.0).maxCoeff();
  }

  ElasticNet shape;
  std::vector<double> people;
  /// For the outcomes whose training people help to choose lambda.
  std::map<Index, Optimism> optimism;
};

/// The points of the paths so far. An outcome has NaN beyond the end of its own.
class LassoRecord {
 public:
  LassoRecord(const FitJob& job, Index points, Index columns)
      : chosen(Matrix<double>::Constant(job.outcomes.size(), columns, not_a_number)),
        job_(&job),
        lambdas_(Matrix<double>::Constant(points, job.outcomes.size(), not_a_number)),
        held_out_(lambdas_),
        entries_(Matrix<double>::Zero(job.outcomes.size(), job.encoder.terms())),
        coefficients_(job.comm.is_root() && keeps_whole_path(job) ? lambdas_.size() * job.encoder.terms() : 0,
                      not_a_number),
        best_(job.outcomes.size()) {}

  /// Returns how many points ago the outcome's best one was.
  Index add(Index point, Index k, double lambda, double held_out, const Matrix<double>& coefficients) {
    lambdas_(point, k) = lambda;
    held_out_(point, k) = held_out;
    if (held_out < held_out_(best_[k], k)) best_[k] = point;
    if (best_[k] == point) chosen.row(k) = coefficients.row(k);
    const Index terms = job_->encoder.terms();
    const double* const of_terms = coefficients.row(k).tail(terms).data();
    for (Index term = 0; term < terms; ++term) {
      const double size = std::abs(of_terms[term]);
      if (size > 0 && entries_(k, term) == 0)
        entries_(k, term) = static_cast<double>(lambdas_.rows() - point) + size / (1 + size);
    }
    if (!coefficients_.empty()) {
      Matrix<double>::Map(&coefficients_[point * terms * chosen.rows()], terms, chosen.rows()).col(k) =
          per_original_unit(coefficients.row(k).tail(terms), job_->encoder);
    }
    return point - best_[k];
  }

  /// By how much the outcome's loss at a point exceeds that at its best one.
  double excess(Index point, Index k) const { return held_out_(point, k) - held_out_(best_[k], k); }

  Archive archive() {
    std::vector<double> best_lambdas;
    for (Index k = 0; k < chosen.rows(); ++k) best_lambdas.push_back(lambdas_(best_[k], k));
    Archive fit;
    store_coefficients(fit, chosen.rightCols(job_->encoder.terms()), job_->encoder);
    fit.put("lambda", best_lambdas);
    fit.put_matrix("path/lambda", lambdas_);
    fit.put_matrix("path/validation_loss", held_out_);
    fit.put("path/chosen", best_);
    fit.put_matrix("path/entry", Matrix<double>(entries_.transpose()));
    if (coefficients_.empty()) return fit;
    fit.put("path/coefficients", std::move(coefficients_),
            {lambdas_.rows(), job_->encoder.terms(), chosen.rows()});
    return fit;
  }

  Matrix<double> chosen;

 private:
  const FitJob* job_;
  Matrix<double> lambdas_;
  Matrix<double> held_out_;
  /// [outcomes, terms]: how early a term entered. Of terms that enter together, the larger is first.
  Matrix<double> entries_;
  std::vector<double>
      coefficients_;  ///< per original unit, on the root only, and if the file is to have them
  std::vector<Index> best_;
};

}  // namespace

LassoPaths::LassoPaths(const FitJob& job, const LinearModel& model, const LassoOptions& options,
                       LabelRule rule, Index own, const MakeLoss& make_loss, FitNotes& notes) {
  auto& designs = job.prepared.get<PathDesigns>(job, own);
  const LassoScaling scaling(job, model, options, rule, designs.training);
  JudgedPath<LassoSolver> path(job, designs, make_loss);
  const Index outcomes = job.outcomes.size();
  std::vector<double> factors(outcomes);
  std::vector<Index> open;
  for (Index k = 0; k < outcomes; ++k) {
    if (path.loss().curvature(k) == 0) continue;
    factors[k] = 1 / std::sqrt(path.loss().curvature(k));
    open.push_back(k);
  }
  path.start(factors, scaling.shape, options.path.tolerance);

  // Each loss is weighted so that its path starts at 1. Then one falling lambda serves them all.
  const Matrix<double>& gradient = path.solver().gradient();
  std::vector<double> largest(outcomes);
  for (const Index k : open) {
    // Less than this is rounding: the terms say nothing about the outcome.
    const double entry_lambda = std::max(factors[k] * scaling.entry_lambda(k, gradient), 1e-3);
    largest[k] = entry_lambda / (factors[k] * scaling.people[k] * options.alpha);
    factors[k] = 1 / entry_lambda;
  }
  path.reweigh(factors);

  LassoRecord record(job, options.path.lambdas, designs.training.features());
  Progress progress(job.comm, job.label, options.path.lambdas);
  for (Index point = 0; point < options.path.lambdas && !open.empty(); ++point) {
    const double share = std::pow(options.path.step(), point);
    std::vector<double> held_out = path.advance(share);
    const Matrix<double>& coefficients = path.solver().coefficients();
    factors.assign(outcomes, 1);
    for (const Index k : open) {
      if (scaling.optimism.contains(k))
        held_out[k] += path.solver().loss(k) + scaling.optimism.at(k).at(coefficients.row(k));
      const Index since_best = record.add(point, k, share * largest[k], held_out[k], coefficients);
      if (!path.solver().converged(k) && since_best == 0)
        notes.add(job.outcomes.begin + k, FitNotes::all, NoteKind::remark,
                  "its path may have missed the tolerance");
      if (options.path.out_of_patience(since_best, job.encoder.terms(), 8) ||
          options.path.has_overfitted(since_best, job.encoder.terms(), record.excess(point, k)))
        factors[k] = 0;
    }
    if (std::erase_if(open, [&](Index k) { return factors[k] == 0; }) > 0) path.reweigh(factors);
    progress.update(static_cast<double>(point + 1), fmt::format("lambda {}", point + 1));
  }

  archive = record.archive();
  chosen = std::move(record.chosen);
  archive.put("log_likelihood", path.log_likelihoods(chosen));
  note_weightless_outcomes(job, path.loss(), notes);
  note_constant_terms(job.encoder, notes);
  notes.store_in(archive);
}

}  // namespace pansurv
