#include "analyses/risk/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analyses/risk/slope_pooling.hpp"
#include "fitting/fit_runner.hpp"
#include "fitting/selection.hpp"
#include "fitting/stacking/stacked_columns.hpp"
#include "fitting/time_varying.hpp"
#include "solvers/sandwich.hpp"

namespace pansurv {
namespace {

/// Whether a regression has so many events that it cannot have overfitted much. The second test is van
/// Houwelingen's estimate of the shrinkage that it needs.
bool has_ample_events(double events, Index terms, double deviation) {
  const double per_term = events / static_cast<double>(std::max<Index>(1, terms));
  return per_term >= 20 || (per_term >= 10 && 1 - 1 / (per_term * deviation * deviation) >= 0.8);
}

/// A prior guess of the log hazard ratio for one standard deviation of a score. Scores that vary widely,
/// although they were learnt from few events, are mostly noise.
double guessed_slope(double deviation, Index events) {
  return deviation / (1 + 30 * deviation * deviation / static_cast<double>(events));
}

/// A score that is high for only a few people has a small deviation, and the slope of other diseases would
/// give them wild risks. So a borrowed slope may stretch scores only up to a hazard ratio of about 50.
double steepest_slope(const ScoreScale& scale) { return scale.deviation * std::max(1.0, 4 / scale.top); }

std::vector<Index> events_among(const RiskProblem& problem, const Rows& rows) {
  FollowUp follow_up;
  problem.comm.agree(
      [&] { follow_up = follow_up_of(problem.cohort, share_of(problem.comm, rows), problem.followed); });
  std::vector<Index> events;
  for (const OutcomeCounts& counts : count_outcomes(problem.comm, follow_up)) events.push_back(counts.events);
  return events;
}

/// Each outcome's training events, counted as fewer if they have unequal weights or share clusters, as the
/// rows of one person's landmarks do. This is Kish's effective sample size. Collective.
std::vector<double> effective_events(const CalibrationJob& job) {
  std::vector<double> events(job.events.begin(), job.events.end());
  if (!has_clusters(job.workspace.study) && job.problem.weights.empty()) return events;
  const RiskSample sample(job.problem, job.training, job.problem.followed);
  std::vector<double> clusters = clusters_of(job.workspace, sample.rows);
  clusters.resize(sample.rows.size(), not_a_number);
  const Sandwich sandwich(job.problem.comm, clusters);
  for (std::size_t k = 0; k < events.size(); ++k) {
    std::vector<int> cases;
    std::vector<double> roots_of_weights;
    for (const Timeline::Exception& e : sample.timeline.exceptions[k]) {
      if (!e.event) continue;
      cases.push_back(e.person);
      roots_of_weights.push_back(std::sqrt(sample.weights[e.person]));
    }
    events[k] = sandwich.effective_clusters(cases, roots_of_weights);
  }
  return events;
}

/// Marks `chosen` among a score's columns, as SlopeEvidence::add takes them.
std::vector<Index> only_columns(const std::vector<Index>& chosen, Index columns) {
  std::vector<Index> outcomes(columns, -1);
  for (const Index k : chosen) outcomes[k] = k;
  return outcomes;
}

/// Chooses for each outcome the people on whom its calibration slope is estimated, and estimates the slopes.
class Calibrator {
 public:
  Calibrator(const CalibrationJob& job, std::vector<ScoreRule>& rules)
      : job_(&job),
        rules_(&rules),
        traits_(traits_in_cohort(job.workspace, job.spec)),
        // Selections are not redone in a cross-fit, and use up events that the terms do not show.
        takes_selection_(!job.workspace.plan.of(job.spec).inputs.selectors().empty()),
        scaled_on_(std::ssize(job.validation) >= 200 ? &job.validation : &job.training),
        scales_(score_scales(job.problem.comm, job.problem.score, *scaled_on_, traits_.learns)),
        evidence_(job.problem) {}

  void run() {
    std::vector<Index> unbiased, doubtful;
    const bool is_regression = traits_.hazard_ratios && !takes_selection_;
    const std::vector<double> events = is_regression ? effective_events(*job_) : std::vector<double>();
    for (Index k = 0; k < job_->problem.outcomes; ++k) {
      ScoreRule& rule = (*rules_)[k];
      if (rule.source != SlopeSource::none || job_->events[k] == 0) continue;
      const bool ample = is_regression && has_ample_events(events[k], job_->terms[k], scales_[k].deviation);
      if (ample && (traits_.log_hazard_scores || job_->problem.subdistribution)) {
        rule = {1, SlopeSource::as_fitted};
      } else if (scales_[k].deviation == 0) {
        rule = {traits_.log_hazard_scores ? 1.0 : 0.0, SlopeSource::constant_score, scales_[k].low,
                scales_[k].high};
      } else if (is_calibrated()) {
        rule = {1, SlopeSource::cross_fits, scales_[k].low, scales_[k].high};
      } else {
        (ample || !traits_.learns ? unbiased : doubtful).push_back(k);
        rule.source = SlopeSource::similar_outcomes;
      }
    }
    ask(merged_rows(job_->training, job_->validation), unbiased, SlopeSource::everyone);
    ask_unseen_people(doubtful);
    doubtful.insert(doubtful.end(), unbiased.begin(), unbiased.end());
    pool(doubtful);
  }

 private:
  /// A second round of cross-fits would cost several fits more, and give the lower slope of smaller ones.
  /// With few events, though, a model's own scale is mostly its prior.
  bool is_calibrated() const {
    constexpr Index fewest_events = 200;
    return job_->spec.model().traits().calibrates_itself && !takes_selection_ &&
           !job_->problem.subdistribution &&
           std::reduce(job_->events.begin(), job_->events.end()) >= fewest_events;
  }

  void ask(const Rows& rows, const std::vector<Index>& outcomes, SlopeSource source) {
    evidence_.add(rows, job_->problem.score, only_columns(outcomes, std::ssize(scales_)), scales_);
    for (const Index k : outcomes) (*rules_)[k].source = source;
  }

  void ask_unseen_people(const std::vector<Index>& outcomes) {
    if (outcomes.empty()) return;
    const std::vector<Index> held_out = events_among(job_->problem, job_->validation);
    // A few validation events that chose an outcome's penalty or its last round will always approve of it.
    const Index fewest = traits_.tunes_each_outcome && !takes_selection_ ? 100 : 1;
    std::vector<Index> validated;
    std::ranges::copy_if(outcomes, std::back_inserter(validated),
                         [&](Index k) { return held_out[k] >= fewest; });
    ask(job_->validation, validated, SlopeSource::validation);
    if (takes_selection_ && !validated.empty()) return;

    const auto events_near = [&](Index k, Index factor) {
      Index sum = 0;
      for (const Index j : validated) {
        const auto [fewer, more] = std::minmax(job_->events[j], job_->events[k]);
        if (more <= factor * fewer) sum += held_out[j];
      }
      return sum;
    };
    // Four hundred events give a slope to about 0.05. A large study can also extend the trend of its other
    // outcomes.
    constexpr Index enough = 400, plenty = 2000, any_factor = 1 << 30;
    const Index total = events_near(outcomes.front(), any_factor);
    if (traits_.outcomes_per_job == 0) {
      if (total < enough) cross_fit(outcomes, places_in({0, job_->problem.outcomes}));
      return;
    }
    if (total >= plenty && !traits_.tunes_each_outcome) return;
    std::vector<Index> wanting;
    std::ranges::copy_if(outcomes, std::back_inserter(wanting), [&](Index k) {
      return traits_.tunes_each_outcome ? held_out[k] < fewest : events_near(k, 2) < enough;
    });
    // Cross-fitting every outcome would be slow, so a sample from the rarest to the commonest stands for all.
    std::ranges::stable_sort(wanting, {}, [&](Index k) { return job_->events[k]; });
    wanting = evenly_thinned(wanting, std::clamp<Index>(job_->problem.outcomes / 6, 12, 48));
    std::ranges::sort(wanting);
    if (!wanting.empty()) cross_fit(wanting, wanting);
  }

  /// Fits the outcomes `fitted` without each of some inner folds, and asks those folds about `asked`.
  void cross_fit(const std::vector<Index>& asked, const std::vector<Index>& fitted) {
    const Workspace& workspace = job_->workspace;
    const RiskProblem& problem = job_->problem;
    DataSelection data = job_->spec.data();
    if (std::ssize(fitted) < problem.outcomes) {
      data.outcomes.clear();
      for (const Index k : fitted)
        data.outcomes.push_back(workspace.cohort.outcomes()[problem.followed[k]].name);
    }
    const ModelSpec spec = job_->spec.with_data(data);
    // Folds are left out until they hold this many events. Each outcome's count is capped, so that one common
    // disease cannot supply them all.
    constexpr Index events_wanted = 500;
    const int folds = spec.options().cross_folds;
    Index events = 0;
    std::vector<Index> outcomes(fitted.size(), -1);
    for (const Index k : asked) {
      events +=
          std::min(job_->events[k], std::max(events_wanted / 2, folds * events_wanted / std::ssize(asked)));
      outcomes[std::ranges::lower_bound(fitted, k) - fitted.begin()] = k;
      (*rules_)[k].source = SlopeSource::cross_fits;
    }
    std::vector<Fit> fits;
    for (int inner = 0; inner < std::min<Index>(folds, divide_up(folds * events_wanted, events)); ++inner)
      fits.push_back({.spec = &spec, .fold = job_->fold, .cross_fold = inner});
    FitRunner runner(workspace, spec);
    runner.run(fits, fmt::format("model {}, cross-fitting for its risks", spec.name()),
               job_->fold == Split::no_fold);
    for (const Fit& fit : fits) {
      std::optional<Predictor> predictor;
      problem.comm.agree([&] {
        predictor.emplace(spec.model(), std::vector{runner.load(fit)}, std::ssize(fitted),
                          stacked_sources(workspace, job_->fold));
      });
      const ScoreRows score = [&](std::span<const Index> rows) { return predictor->score(rows); };
      Rows left_out;
      std::ranges::copy_if(job_->training, std::back_inserter(left_out),
                           [&](Index row) { return cross_fold_of(workspace, row, folds) == fit.cross_fold; });
      // Fits differ far more in how widely their scores spread than in how much a standard deviation means.
      evidence_.add(left_out, score, outcomes,
                    score_scales(problem.comm, score, *scaled_on_, traits_.learns));
    }
  }

  void pool(const std::vector<Index>& outcomes) {
    std::vector<SlopePrior> priors;
    for (const Index k : outcomes) {
      const Index events = job_->events[k];
      // What was learnt here cannot point the wrong way, except by chance. A score from elsewhere can.
      priors.push_back(traits_.learns ? SlopePrior{k, guessed_slope(scales_[k].deviation, events), events, 0,
                                                   steepest_slope(scales_[k])}
                                      : SlopePrior{k, 0.3, events, -infinity, infinity});
    }
    const std::vector<double> slopes = pooled_slopes(evidence_, priors, std::ssize(scales_));
    for (std::size_t n = 0; n < outcomes.size(); ++n) {
      const ScoreScale& scale = scales_[outcomes[n]];
      ScoreRule& rule = (*rules_)[outcomes[n]];
      rule = {slopes[n] / scale.deviation, rule.source, scale.low, scale.high};
    }
  }

  const CalibrationJob* job_;
  std::vector<ScoreRule>* rules_;
  ModelTraits traits_;
  bool takes_selection_;
  const Rows* scaled_on_;
  std::vector<ScoreScale> scales_;
  SlopeEvidence evidence_;
};

}  // namespace

void calibrate_scores(const CalibrationJob& job, std::vector<ScoreRule>& rules) {
  Calibrator(job, rules).run();
}

void recalibrate_slopes(const RiskProblem& problem, const Rows& rows, std::vector<ScoreRule>& rules) {
  const ScoreRows limited = [&](std::span<const Index> some) {
    Matrix<double> scores = problem.score(some);
    for (Index k = 0; k < scores.cols(); ++k)
      scores.col(k) = scores.col(k).unaryExpr(
          [&](double score) { return std::clamp(score, rules[k].low, rules[k].high); });
    return scores;
  };
  const std::vector<ScoreScale> scales = score_scales(problem.comm, limited, rows, false);
  const std::vector<Index> events = events_among(problem, rows);
  std::vector<SlopePrior> priors;
  std::vector<Index> outcomes;
  for (Index k = 0; k < std::ssize(rules); ++k) {
    if (std::isnan(rules[k].slope) || scales[k].deviation == 0) continue;
    priors.push_back(
        {k, rules[k].slope * scales[k].deviation, events[k], rules[k].slope < 0 ? -infinity : 0, infinity});
    outcomes.push_back(k);
  }
  SlopeEvidence evidence(problem);
  evidence.add(rows, limited, only_columns(outcomes, std::ssize(rules)), scales);
  const std::vector<double> slopes = pooled_slopes(evidence, priors, std::ssize(rules));
  for (std::size_t n = 0; n < outcomes.size(); ++n)
    rules[outcomes[n]].slope = slopes[n] / scales[outcomes[n]].deviation;
}

}  // namespace pansurv
