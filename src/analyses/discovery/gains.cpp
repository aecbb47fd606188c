#include <cmath>

#include "analyses/discovery/scan_adjustments.hpp"
#include "analyses/discovery/scan_jobs.hpp"
#include "analyses/evaluation/bootstrap.hpp"
#include "fitting/selection.hpp"
#include "metrics/concordance.hpp"
#include "metrics/intervals.hpp"

namespace pansurv {
namespace {

/// The same people, with nobody at risk but those who are `kept`.
Timeline only_those(Timeline timeline, const std::vector<bool>& kept) {
  for (std::vector<Tick>& exits : timeline.exits) {
    for (Index i = 0; i < timeline.people(); ++i) {
      if (!kept[i]) exits[i] = timeline.entry[i];
    }
  }
  for (std::vector<Timeline::Exception>& exceptions : timeline.exceptions)
    std::erase_if(exceptions, [&](const Timeline::Exception& e) { return !kept[e.person]; });
  return timeline;
}

/// Fits on the training people, or on all but a fold, and counts pairs among the others.
class GainJudge {
 public:
  explicit GainJudge(const ScanInputs& inputs) : inputs_(inputs) {
    const Split& split = inputs.workspace().split;
    const Rows& rows = inputs.covered();
    const Rows test = split.test();
    const std::vector<double>& weights = inputs.covered_weights();
    std::vector<std::uint64_t> keys;
    for (const Index row : rows) {
      const bool held_out = std::ranges::binary_search(test, row);
      test_numbers_.push_back(held_out ? static_cast<int>(keys.size()) : -1);
      if (!held_out) continue;
      keys.push_back(split.key_of(row));
      if (!weights.empty()) test_weights_.push_back(weights[test_numbers_.size() - 1]);
    }
    if (std::ranges::any_of(test_weights_, [](double weight) { return weight > 0; }))
      test_weights_ = exact_weights(std::move(test_weights_));
    widening_ = widening_of_resamples(clusters_among(keys));
    bootstrap_.emplace(inputs.workspace().study.seed(), std::move(keys),
                       inputs.workspace().study.evaluate.bootstrap);
    for (const int fold : scoring_folds(split)) {
      Rows training;
      std::ranges::set_intersection(rows, split.training(fold), std::back_inserter(training));
      if (training.empty()) continue;
      Fold& made = folds_.emplace_back(Fold{{inputs, rows, training}, {}, {}, {}});
      for (std::size_t i = 0; i < rows.size(); ++i) {
        made.trains.push_back(std::ranges::binary_search(training, rows[i]));
        made.tests.push_back(test_numbers_[i] >= 0 && split.fold_of(rows[i]) == fold &&
                             (weights.empty() || weights[i] > 0));
      }
      for (const Regressor& term : made.adjustments.terms()) made.values.push_back(term.everyone());
    }
  }

  void run(const FeatureBlock& block, Range outcomes, ScanGrids& grids) {
    for (const char* name : {"c_alone", "c_base", "c_with", "gain", "low", "high", "events"})
      grids[std::string("gain/") + name];
    const Timeline timeline = inputs_.timeline(inputs_.covered(), outcomes);
    const auto wanted = [&](Index c, Index k) {
      return inputs_.asks(block.features()[c], outcomes.begin + k);
    };
    std::vector<std::vector<Association>> crude;
    std::vector<std::vector<Association>> adjusted;
    for (const Fold& fold : folds_) {
      CoxScan scan(only_those(timeline, fold.trains), inputs_.workspace().study.time.ties,
                   inputs_.options().min_cases, inputs_.covered_weights());
      crude.push_back(scan.test(block.crude(), wanted));
      scan.adjust_for(fold.adjustments.pointers());
      adjusted.push_back(scan.test(fold.adjustments.beside(block), wanted));
    }
    for (Index k = 0; k < outcomes.size(); ++k) {
      const double no_score = 0;
      const std::vector<Subject> at_risk = subjects_of(timeline, k, &no_score, 0);
      base_ = {};
      for (Index c = 0; c < std::ssize(block.features()); ++c) {
        Fits fits;
        for (std::size_t f = 0; f < folds_.size(); ++f) {
          const Association& found = adjusted[f][c * outcomes.size() + k];
          if (std::isnan(found.p)) continue;
          fits.push_back(
              {&folds_[f],
               {crude[f][c * outcomes.size() + k].full_model, found.reduced_model, found.full_model}});
        }
        if (fits.empty()) continue;
        for (const auto& [name, value] : judge(block.crude()[c], at_risk, fits))
          grids.set("gain/" + name, inputs_.terms_of(block.features()[c]), k, value);
      }
    }
  }

 private:
  struct Fold {
    ScanAdjustments adjustments;
    std::vector<std::vector<double>> values;  ///< of the adjustments
    std::vector<bool> trains;
    std::vector<bool> tests;
  };
  /// For each fold that could be fitted: the feature alone, the adjustments alone, and both.
  using Fits = std::vector<std::pair<const Fold*, std::array<Vector<double>, 3>>>;

  std::vector<Subject> scored(const Fold& fold, const Vector<double>& model,
                              const std::vector<std::vector<double>>& own,
                              const std::vector<Subject>& at_risk) const {
    const Index shared = model.size() - std::ssize(own);
    std::vector<Subject> subjects;
    for (Subject s : at_risk) {
      if (!fold.tests[s.person]) continue;
      // A gap makes the score NaN even where its coefficient is zero, so all three models meet the same
      // people.
      for (Index a = 0; a < model.size(); ++a)
        s.score += model[a] * (a < shared ? fold.values[a] : own[a - shared])[s.person];
      s.person = test_numbers_[s.person];
      if (!std::isnan(s.score)) subjects.push_back(s);
    }
    return subjects;
  }

  Draws resampled_c(const std::vector<std::vector<Subject>>& by_fold) {
    const std::vector<Concordance> pairs(by_fold.begin(), by_fold.end());
    return bootstrap_.value()
        .run(Communicator::self(), 1,
             [&](DrawWeights weights, std::span<Lanes> found) {
               std::array<PairCounts, lanes> counts{};
               for (const Concordance& of_fold : pairs) {
                 const std::array<PairCounts, lanes> more =
                     of_fold.count(weights.sampled_with(test_weights_));
                 for (int lane = 0; lane < lanes; ++lane) counts[lane] += more[lane];
               }
               std::ranges::transform(counts, found[0].begin(), &PairCounts::c_index);
             })
        .front();
  }

  std::map<std::string, double> judge(const Candidate& candidate, const std::vector<Subject>& at_risk,
                                      const Fits& fits) {
    std::vector<std::vector<double>> own;
    for (const Regressor* term : candidate.terms) own.push_back(term->everyone());
    PairCounts alone;
    Index events = 0;
    std::vector<std::vector<Subject>> without;
    std::vector<std::vector<Subject>> with;
    Fingerprint base_scores;
    for (const auto& [fold, models] : fits) {
      alone += Concordance(scored(*fold, models[0], own, at_risk)).count(test_weights_);
      for (const Subject& s : without.emplace_back(scored(*fold, models[1], own, at_risk)))
        base_scores.add(s.person).add(s.score);
      events += count_events(with.emplace_back(scored(*fold, models[2], own, at_risk)));
    }
    if (base_.second.empty() || base_.first != base_scores.value())
      base_ = {base_scores.value(), resampled_c(without)};
    Draws gains = resampled_c(with);
    const double c_with = gains.front();
    std::ranges::transform(gains, base_.second, gains.begin(), std::minus());
    double error = resampled_error(std::span(gains).subspan(1));
    if (inputs_.workspace().split.folds() > 0)
      error *= cross_validation_factor(std::abs(gains.front()) / error, static_cast<double>(own.size()));
    const std::array<double, 2> interval =
        interval_of(IntervalKind::of_events, gains.front(), widening_ * error, events);
    return {{"c_alone", alone.c_index()},
            {"c_base", base_.second.front()},
            {"c_with", c_with},
            {"gain", gains.front()},
            {"low", interval[0]},
            {"high", interval[1]},
            {"events", static_cast<double>(events)}};
  }

  const ScanInputs& inputs_;
  std::vector<int> test_numbers_;     ///< each covered person's place among the test people, or -1
  std::vector<double> test_weights_;  ///< empty without sampling weights
  std::optional<Bootstrap> bootstrap_;
  double widening_ = 1;
  std::vector<Fold> folds_;
  /// The last draws of the adjustments alone, with a digest of their scores: features without gaps share
  /// them.
  std::pair<std::uint64_t, Draws> base_;
};

}  // namespace

void scan_gains(const ScanInputs& inputs, const Fingerprint& step, ScanGrids& whole) {
  std::optional<GainJudge> judge;
  const auto work = [&](const FeatureBlock& block, Range outcomes, ScanGrids& part) {
    if (!judge) judge.emplace(inputs);
    judge->run(block, outcomes, part);
  };
  run_grid_jobs(inputs, step, "gains in C", inputs.covered(), 32, 16, work, whole);
}

}  // namespace pansurv
