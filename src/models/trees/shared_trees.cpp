#include "models/trees/shared_trees.hpp"

#include "core/timing.hpp"
#include "parallel/progress.hpp"
#include "trees/shared_factors.hpp"

namespace pansurv {
namespace {

/// The trees of one outcome alone, for what the factors leave unexplained. Collective.
TreeEnsemble own_trees(BoostingContext& context, const BySample<RiskSets>& risk_sets,
                       const SharedFactors& factors, Index outcome) {
  if (risk_sets[0].outcome(outcome).events == 0) return {};
  const double rate = context.settings.learning_rate;
  const auto loss_of = [&](int sample) {
    return cox_loss(risk_sets[sample], outcome, factors.scores_of(outcome, sample),
                    static_cast<int>(std::min(4 / rate, 1e6)));
  };
  const BySample<std::unique_ptr<OutcomeLoss>> losses{loss_of(0), loss_of(1)};
  ScoreBooster booster(context, {losses[0].get(), losses[1].get()}, outcome, rate);
  while (!booster.finished()) booster.add_tree();
  return ensemble_of(std::span(booster.trees()).first(booster.likely_round()), context.binning());
}

}  // namespace

Archive fit_shared_trees(const FitJob& job, const TreeSamples& samples, const BoostingSettings& settings) {
  const BySample<RiskSets> risk_sets = risk_sets_by_sample(job);
  const Timed timed(Activity::optimiser);
  BoostingContext context(job.comm, samples.people, settings);

  Archive saved = job.checkpoint.load().value_or(Archive());
  // A search's trial finds the checkpoint of its smaller budget, whose own trees rest on shorter factors.
  if (!saved.has("rounds") || saved.scalar<int>("rounds") != settings.rounds) saved = {};
  FactorBooster booster(context, risk_sets, saved.under("factors"));
  std::vector<TreeEnsemble> own;
  if (saved.has("own/nodes")) own = ensembles_in(saved.under("own"));
  const auto progress_so_far = [&] {
    Archive state;
    state.put_scalar("rounds", settings.rounds);
    state.insert("factors", booster.state());
    state.insert("own", archive_of(own));
    return state;
  };
  for (Progress progress(job.comm, job.label, settings.rounds, booster.rounds()); !booster.finished();) {
    booster.add_rounds();
    progress.update(booster.rounds(),
                    fmt::format("shared trees, round {} of at most {}", booster.rounds(), settings.rounds));
    job.checkpoint.offer(progress_so_far);
  }
  const SharedFactors factors = booster.best();
  const Index outcomes = job.outcomes.size();
  Progress progress(job.comm, job.label, static_cast<double>(outcomes), static_cast<double>(own.size()));
  for (Index k = std::ssize(own); k < outcomes; ++k) {
    own.push_back(own_trees(context, risk_sets, factors, k));
    job.checkpoint.offer(progress_so_far);
    progress.update(static_cast<double>(k + 1),
                    fmt::format("own trees of {} of {} outcomes", k + 1, outcomes));
  }

  std::vector<double> starts;
  std::vector<Index> rounds, shared_rounds;
  for (Index k = 0; k < outcomes; ++k) {
    starts.push_back(risk_sets[0].outcome(k).events > 0 ? 0 : not_a_number);
    rounds.push_back(std::ssize(own[k].roots()));
  }
  for (const TreeEnsemble& trees : factors.trees) shared_rounds.push_back(std::ssize(trees.roots()));
  Archive fit;
  fit.insert("state/trees", archive_of(own));
  if (!factors.trees.empty()) {
    fit.insert("state/shared/trees", archive_of(factors.trees));
    fit.put_matrix("state/shared/loadings", factors.loadings);
  }
  fit.put("state/start", starts);
  fit.put_scalar("state/excess_risk", 0);
  fit.put("history/rounds", rounds);
  fit.put("history/shared_rounds", shared_rounds);
  return fit;
}

}  // namespace pansurv
