#include "workflow/evaluation/evaluator.hpp"

#include "core/timing.hpp"
#include "workflow/evaluation/curves.hpp"
#include "workflow/evaluation/hazard_ratios.hpp"

namespace pansurv {
namespace {

std::vector<std::uint64_t> resampling_keys(const Split& split, const Rows& rows) {
  std::vector<std::uint64_t> keys;
  for (const Index row : rows) keys.push_back(split.key_of(row));
  return keys;
}

/// Each replicate's own C, and their standard deviation. Reads the file, and is not collective.
void record_replicates(const StoredPredictions& model, std::span<const Index> outcomes,
                       const Followed& people, Findings& findings) {
  Matrix<double> c(outcomes.size(), model.replicates());
  for (Index r = 0; r < c.cols(); ++r) {
    const std::vector<std::vector<double>> scores = model.read_replicate(outcomes, r);
    for (Index k = 0; k < c.rows(); ++k) c(k, r) = count_pairs(people, k, scores[k]).c_index();
  }
  for (Index k = 0; k < c.rows(); ++k) {
    const std::vector<double> row(c.row(k).begin(), c.row(k).end());
    findings.add("c_index_replicates", row, {c.cols()});
    const double squares = (c.row(k).array() - c.row(k).mean()).square().sum();
    findings.add("c_index_replicate_sd", std::sqrt(squares / static_cast<double>(c.cols() - 1)));
  }
}

}  // namespace

Evaluator::Evaluator(const Workspace& workspace, const TestSet& test)
    : workspace_(&workspace),
      options_(&workspace.study.evaluate),
      test_(&test),
      bootstrap_(workspace.study.seed(), resampling_keys(workspace.split, test.rows), options_->bootstrap) {
  if (options_->wants(Statistic::tertiles))
    adjustments_ = adjustment_terms(workspace.cohort, test.rows, test.adjusted_for);
}

Archive Evaluator::evaluate(const Communicator& group, const StoredPredictions& model,
                            const StoredPredictions* reference, Range part) {
  const Timed timed(Activity::metrics);
  const std::span<const Index> outcomes = std::span(model.outcomes()).subspan(part.begin, part.size());
  const TimeScale scale = options_->scale_for(model.scale());
  FollowUp follow_up;
  std::vector<OutcomePredictions> own, theirs;
  group.agree([&] {
    follow_up = workspace_->cohort.follow_up(test_->rows, outcomes);
    own = model.read(outcomes, scale);
    if (reference != nullptr) theirs = reference->read(outcomes, scale);
  });

  Archive all;
  for (std::size_t s = 0; s < test_->subsets.size(); ++s) {
    const Subset& subset = test_->subsets[s];
    const Followed people(follow_up, scale, test_->folds, subset.members, subset.skip_years,
                          options_->death == EvaluateOptions::Death::competes);
    Findings findings;
    for (Index k = 0; k < part.size(); ++k) {
      const Measures measures = measure_outcome(group, bootstrap_, *options_, people, k, own[k]);
      record_measures(measures, options_->min_events, findings);
      if (reference != nullptr) compare(group, people, k, measures, own[k], theirs[k], findings);
    }
    group.on_root([&] {
      for (Index k = 0; k < part.size(); ++k) add_curves(people, k, own[k], findings);
      // Replicates have scores but no risks of their own, and so no ranking on another scale.
      if (model.replicates() > 0 && scale == model.scale())
        record_replicates(model, outcomes, people, findings);
    });
    all.insert(std::to_string(s), findings.archive());
  }
  return all;
}

/// On those whom both models predict for, since a difference in people would pass for one between models.
void Evaluator::compare(const Communicator& group, const Followed& people, Index outcome,
                        const Measures& measures, OutcomePredictions own, OutcomePredictions reference,
                        Findings& findings) {
  const auto measure = [&](const OutcomePredictions& predictions) {
    return measure_outcome(group, bootstrap_, *options_, people, outcome, predictions);
  };
  const bool fewer = own.restrict_to(reference);
  reference.restrict_to(own);
  const Measures of_reference = measure(reference);
  record_differences(fewer ? measure(own) : measures, of_reference, options_->min_events, findings);
}

void Evaluator::add_curves(const Followed& people, Index outcome, const OutcomePredictions& predictions,
                           Findings& findings) const {
  if (options_->wants(Statistic::horizons))
    record_calibration(*options_, people, outcome, predictions, findings);
  if (!options_->wants(Statistic::tertiles)) return;
  const std::vector<double> tertiles = tertile_of_each(people, outcome, predictions.ranking);
  record_tertile_curves(people, outcome, tertiles, test_->curve_years, options_->min_events, findings);
  record_hazard_ratios(people, outcome, predictions.ranking, tertiles, adjustments_,
                       workspace_->study.time.ties, options_->min_events, findings);
}

}  // namespace pansurv
