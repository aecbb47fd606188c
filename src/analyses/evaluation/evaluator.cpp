#include "analyses/evaluation/evaluator.hpp"

#include "analyses/evaluation/curves.hpp"
#include "analyses/evaluation/difference_sums.hpp"
#include "analyses/evaluation/hazard_ratios.hpp"
#include "analyses/evaluation/reclassification.hpp"
#include "analyses/evaluation/study_design.hpp"
#include "core/timing.hpp"
#include "fitting/selection.hpp"
#include "fitting/stratum_labels.hpp"

namespace pansurv {
namespace {

/// Numbers each test participant's combination of fold and stratum from 0.
std::vector<int> strata_within_folds(const Cohort& cohort, const TestSet& test,
                                     const std::vector<std::string>& columns) {
  if (columns.empty()) return test.folds;
  std::vector<int> strata = stratum_numbers(Communicator::self(), cohort, test.rows, columns);
  std::map<std::pair<int, int>, int> numbers;
  for (std::size_t i = 0; i < strata.size(); ++i)
    strata[i] = numbers.emplace(std::pair(test.folds[i], strata[i]), numbers.size()).first->second;
  return strata;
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
      bootstrap_(workspace.study.seed(), test.resampling_keys, options_->bootstrap),
      risk_categories_(evaluate_section(workspace.study).risk_categories),
      clusters_(clusters_of(workspace, test.rows)) {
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
  std::vector<int> strata, strata_of_both;
  group.agree([&] {
    follow_up = workspace_->cohort.follow_up(test_->rows, outcomes);
    own = model.read(outcomes, scale);
    std::vector<std::string> columns = model.strata(scale);
    strata = strata_of_both = strata_within_folds(workspace_->cohort, *test_, columns);
    if (reference == nullptr) return;
    theirs = reference->read(outcomes, scale);
    std::ranges::copy(reference->strata(scale), std::back_inserter(columns));
    strata_of_both = strata_within_folds(workspace_->cohort, *test_, columns);
  });

  Archive all;
  for (std::size_t s = 0; s < test_->subsets.size(); ++s) {
    const Subset& subset = test_->subsets[s];
    const auto followed_within = [&](std::span<const int> these) {
      Followed followed(follow_up, scale, test_->folds, these, subset.members, subset.skip_years,
                        options_->death == EvaluateOptions::Death::competes);
      followed.set_design(test_->weights, test_->censoring_groups);
      if (has_clusters(workspace_->study)) followed.set_clusters(test_->resampling_keys);
      return followed;
    };
    const Followed people = followed_within(strata);
    // A difference is over the pairs that both models can rank.
    std::optional<Followed> narrower;
    if (strata_of_both != strata) narrower.emplace(followed_within(strata_of_both));
    Findings findings;
    DifferenceSums sums;
    for (Index k = 0; k < part.size(); ++k) {
      Measures measures = measure_outcome(group, bootstrap_, *options_, people, k, own[k]);
      allow_for_folds(measures, model.terms_learnt_from_folds());
      record_measures(measures, options_->min_events, findings);
      record_counts(measures, findings);
      if (reference == nullptr) continue;
      const Measures differences =
          compare(group, narrower ? *narrower : people, k, narrower ? nullptr : &measures, own[k], theirs[k],
                  model.terms_learnt_from_folds() + reference->terms_learnt_from_folds(), findings);
      record_measures(differences, options_->min_events, findings);
      sums.add(differences, measures, workspace_->cohort.outcomes()[outcomes[k]].category,
               options_->min_events);
    }
    all.insert(fmt::format("sums/{}", s), sums.archive());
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
Measures Evaluator::compare(const Communicator& group, const Followed& people, Index outcome,
                            const Measures* measures, OutcomePredictions own, OutcomePredictions reference,
                            double terms, Findings& findings) {
  const auto measure = [&](const OutcomePredictions& predictions) {
    return measure_outcome(group, bootstrap_, *options_, people, outcome, predictions);
  };
  const bool fewer = own.restrict_to(reference);
  reference.restrict_to(own);
  const Measures of_reference = measure(reference);
  Measures differences =
      differences_between(fewer || measures == nullptr ? measure(own) : *measures, of_reference);
  allow_for_folds(differences, terms);
  if (!risk_categories_.empty() && options_->wants(Statistic::horizons)) {
    record_reclassification(group, bootstrap_, *options_, risk_categories_, people, outcome, own, reference,
                            differences.widening, findings);
  }
  return differences;
}

void Evaluator::add_curves(const Followed& people, Index outcome, const OutcomePredictions& predictions,
                           Findings& findings) const {
  // In a subset such as one landmark, each cluster may have a single member.
  const std::span<const double> shared =
      people.clusters() < infinity ? std::span(clusters_) : std::span<const double>();
  if (options_->wants(Statistic::horizons))
    record_calibration(*options_, people, outcome, predictions, shared, findings);
  if (!options_->wants(Statistic::tertiles)) return;
  const std::vector<double> tertiles = tertile_of_each(people, outcome, predictions.ranking);
  record_tertile_curves(people, outcome, tertiles, test_->curve_years, shared, options_->min_events,
                        findings);
  record_hazard_ratios(people, outcome, predictions.ranking, tertiles, adjustments_, clusters_,
                       workspace_->study.time.ties, options_->min_events, findings);
}

}  // namespace pansurv
