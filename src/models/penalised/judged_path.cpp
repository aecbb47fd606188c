#include "models/penalised/judged_path.hpp"

#include "models/linear/episode_terms.hpp"
#include "models/linear/split_design.hpp"
#include "solvers/design_moments.hpp"
#include "solvers/episode_cox.hpp"
#include "solvers/linear_cox.hpp"

namespace pansurv {
namespace {

constexpr int inner_folds = 5;

/// Some people's Cox loss.
struct CoxSample {
  CoxSample(const FitJob& job, const Sample& sample, Design<float>& design,
            const std::vector<int>& frequencies, const std::vector<double>& sampling_weights)
      : risk_sets(job.comm, Timeline(job.comm, part_of(sample.follow_up, job.outcomes), job.time.scale),
                  job.time.ties, frequencies, sampling_weights),
        loss(design, risk_sets) {}

  RiskSets risk_sets;
  LinearCox<float> loss;
};

/// The same for their episodes.
struct EpisodeCoxSample {
  EpisodeCoxSample(const FitJob& job, const Sample& sample, Design<float>& design,
                   const std::vector<int>& frequencies, const std::vector<double>& sampling_weights)
      : risk_sets(job.comm, timeline_of_episodes(job, sample), job.time.ties,
                  for_rows_at_risk(job, sample, frequencies), sampling_weights),
        loss(design, risk_sets) {}

  EpisodeRiskSets risk_sets;
  EpisodeCox<float> loss;
};

Design<float> bounded_validation(const FitJob& job, const Design<float>& training, Index own) {
  if (job.validation.people == 0) return Design<float>(design_of<float>(job, job.validation, own));
  TrainingRange range(training.features());
  if (training.changes() == nullptr) {
    range.add(training.values());
    range.join(job.comm);
    return Design<float>(range.tamed(design_of<float>(job, job.validation, own)));
  }
  Matrix<double> row;
  training.rows().visit([&](Index, Index, const auto& terms) { range.add(row = terms); });
  range.join(job.comm);
  const ReadEpisodes encode = encoded_episodes(job, job.validation);
  const std::optional<Index> offset = offset_term(job);
  return design_of_episodes<float>(job, job.validation, training.features(),
                                   [&](Range episodes, Matrix<double>& terms) {
                                     encode(episodes, terms);
                                     Matrix<double> tamed = range.tamed(terms);
                                     // The training design has zeros in the offset's place.
                                     if (offset) tamed.col(*offset) = terms.col(*offset);
                                     terms = std::move(tamed);
                                   });
}

}  // namespace

PathDesigns::PathDesigns(const FitJob& job, Index own)
    : range(job.encoder.terms()),
      training(splits_designs(job) ? split_design(job, job.training, own, range)
                                   : training_design<float>(job, own)),
      validation(splits_designs(job) ? split_design(job, job.validation, own, range)
                                     : bounded_validation(job, training, own)),
      covariance(covariance_of(job.comm, training)) {}

bool keeps_whole_path(const FitJob& job) {
  constexpr Index most_coefficients = 200'000;
  return job.encoder.layout().sparse.empty() ||
         job.encoder.terms() * job.training.follow_up.outcomes() <= most_coefficients;
}

MakeLoss cox_losses(const FitJob& job, const LinearModel& model) {
  return [&job, &model](const Sample& sample, Design<float>& design, const std::vector<int>& frequencies) {
    const std::vector<double> weights = model.sampling_weights(job, rows_at_risk(job, sample));
    if (episodes_of(job, sample) != nullptr) {
      const auto made = std::make_shared<EpisodeCoxSample>(job, sample, design, frequencies, weights);
      return std::shared_ptr<LinearLoss>(made, &made->loss);
    }
    const auto made = std::make_shared<CoxSample>(job, sample, design, frequencies, weights);
    return std::shared_ptr<LinearLoss>(made, &made->loss);
  };
}

PathLosses::PathLosses(const FitJob& job, PathDesigns& designs, const MakeLoss& make_loss)
    : job_(&job), designs_(&designs) {
  const Sample& training = job.training;
  losses_.push_back(make_loss(training, designs.training, training.weights));
  if (job.validation.people > 0) {
    judges_.push_back(make_loss(job.validation, designs.validation, {}));
    return;
  }
  for (int fold = 0; fold < inner_folds; ++fold) {
    std::vector<int> kept;
    std::vector<int> held_out;
    for (std::size_t i = 0; i < training.rows.size(); ++i) {
      const int frequency = training.weights.empty() ? 1 : training.weights[i];
      const bool out = static_cast<int>(training.inner_draws[i] * inner_folds) == fold;
      kept.push_back(out ? 0 : frequency);
      held_out.push_back(out ? frequency : 0);
    }
    losses_.push_back(make_loss(training, designs.training, kept));
    judges_.push_back(make_loss(training, designs.training, held_out));
  }
}

std::vector<double> PathLosses::weights_for(std::size_t path, std::vector<double> task_weights) const {
  // A fold is scaled up to the size of the whole sample, so that a lambda means the same in each.
  const double scale = path == 0 ? 1 : inner_folds / (inner_folds - 1.0);
  for (const Index k : open_) task_weights[k] *= losses_[path]->curvature(k) > 0 ? scale : 0;
  return task_weights;
}

void PathLosses::judge(std::size_t fold, const Matrix<double>& coefficients, std::vector<double>& held_out) {
  Matrix<double> of_open(std::ssize(open_), coefficients.cols());
  for (Index j = 0; j < of_open.rows(); ++j) of_open.row(j) = coefficients.row(open_[j]);
  judges_[fold]->lead_with(designs_->training.leading());
  const std::vector<double> losses =
      judges_[fold]->evaluate(open_, of_open, LinearLoss::Derivatives::none).loss;
  for (std::size_t j = 0; j < open_.size(); ++j) held_out[open_[j]] += losses[j];
}

std::vector<double> PathLosses::log_likelihoods(const Matrix<double>& coefficients) {
  std::vector<Index> outcomes = places_in({0, coefficients.rows()});
  std::vector<double> values =
      losses_.front()
          ->evaluate(outcomes, coefficients.array().isNaN().select(0.0, coefficients),
                     LinearLoss::Derivatives::none)
          .loss;
  for (const Index k : outcomes) values[k] *= loss().curvature(k) > 0 ? -1 : not_a_number;
  return values;
}

}  // namespace pansurv
