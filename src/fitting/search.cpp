#include "fitting/search.hpp"

#include <cmath>

#include "fitting/selection.hpp"
#include "models/model.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

/// Every fit of the search, in the order run.
struct TrialLog {
  /// Reads a finished trial, and returns its mean C; NaN if it failed.
  double add(const TrialVerdict& verdict, const Fit& fit, Index trial, Index round, std::string description) {
    double sum = 0;
    double count = 0;
    for (const double c : verdict.c_index) {
      sum += std::isnan(c) ? 0 : c;
      count += std::isnan(c) ? 0 : 1;
    }
    const auto& failures = verdict.failures;
    trials.push_back(trial + 1);
    folds.push_back(fit.fold + 1);
    rounds.push_back(round + 1);
    budgets.push_back(fit.budget);
    settings.push_back(std::move(description));
    statuses.push_back(failures.empty() ? "stopped" : "failed: " + failures.front());
    return c_indices.emplace_back(failures.empty() ? sum / count : not_a_number);
  }

  Archive archive() const {
    Archive stored;
    stored.put("trial", trials);
    stored.put("fold", folds);
    stored.put("round", rounds);
    stored.put("budget", budgets);
    stored.put("settings", settings);
    stored.put("c_index", c_indices);
    stored.put("status", statuses);
    return stored;
  }

  std::vector<Index> trials;
  std::vector<Index> folds;
  std::vector<Index> rounds;
  std::vector<double> budgets;
  std::vector<std::string> settings;
  std::vector<double> c_indices;
  std::vector<std::string> statuses;
};

/// Ranks one fold's entries of the log, and returns the trials that go on.
std::vector<Index> best_trials(TrialLog& log, std::vector<Index> entries, Index wanted, bool last_round) {
  std::erase_if(entries, [&](Index entry) { return std::isnan(log.c_indices[entry]); });
  std::ranges::stable_sort(entries, std::greater(), [&](Index entry) { return log.c_indices[entry]; });
  std::vector<Index> trials;
  for (const Index entry : entries) {
    if (std::ssize(trials) < wanted) {
      log.statuses[entry] = last_round ? "chosen" : "went on";
      trials.push_back(log.trials[entry] - 1);
    } else if (last_round) {
      log.statuses[entry] = "finished";
    }
  }
  return trials;
}

/// For the fit on everyone: of the folds' winners, the one with the highest mean C in the first round, which
/// is the only one that every trial ran in every fold.
Index overall_winner(const TrialLog& log, const std::map<int, std::vector<Index>>& winners) {
  std::map<Index, double> sums;
  for (const auto& of_fold : winners) sums[of_fold.second.front()] = 0;
  for (std::size_t entry = 0; entry < log.trials.size(); ++entry) {
    const auto sum = sums.find(log.trials[entry] - 1);
    if (sum != sums.end() && log.rounds[entry] == 1 && !std::isnan(log.c_indices[entry]))
      sum->second += log.c_indices[entry];
  }
  return std::ranges::max_element(sums, {}, [](const auto& sum) { return sum.second; })->first;
}

}  // namespace

std::vector<double> search_rounds(const SearchSpace& space) {
  const double halving = space.options().halving;
  std::vector<double> budgets{1};
  if (halving == 1 || !space.trials().front().model().traits().stops_early) return budgets;
  while (budgets.size() < 3 &&
         std::pow(halving, budgets.size()) <= static_cast<double>(space.trials().size())) {
    budgets.insert(budgets.begin(), budgets.front() / halving);
  }
  return budgets;
}

SearchResult run_search(const Workspace& workspace, const SearchSpace& space, FitRunner& runner) {
  const std::string& name = space.trials().front().name();
  std::vector<Index> all = places_in({0, std::ssize(space.trials())});
  std::map<int, std::vector<Index>> alive;
  for (const int fold : scoring_folds(workspace.split)) alive[fold] = all;

  TrialLog log;
  const std::vector<double> budgets = search_rounds(space);
  for (Index round = 0; round < std::ssize(budgets); ++round) {
    std::vector<Fit> fits;
    for (const auto& [fold, trials] : alive) {
      for (const Index trial : trials) {
        fits.push_back(
            {.spec = &space.trials()[trial], .fold = fold, .is_trial = true, .budget = budgets[round]});
      }
    }
    runner.run(fits, fmt::format("search {}, round {} of {}", name, round + 1, budgets.size()));
    std::map<int, std::vector<Index>> entries;
    workspace.world.agree([&] {
      for (const Fit& fit : fits) {
        const Index trial = fit.spec - space.trials().data();
        entries[fit.fold].push_back(std::ssize(log.trials));
        log.add(runner.verdict(fit), fit, trial, round, space.describe(trial));
      }
    });
    const bool last = round + 1 == std::ssize(budgets);
    for (auto& [fold, trials] : alive) {
      trials = best_trials(log, entries[fold],
                           last ? 1 : divide_up(std::ssize(trials), space.options().halving), last);
      if (trials.empty()) {
        bad_input("search {}: every trial failed or had no validation events to be judged by (the last: {})",
                  name, log.statuses[entries[fold].back()]);
      }
    }
  }

  SearchResult result{{}, log.archive()};
  for (const auto& [fold, trials] : alive) result.winners[fold] = &space.trials()[trials.front()];
  const Index winner = overall_winner(log, alive);
  result.winners[Split::no_fold] = &space.trials()[winner];
  say(workspace.world, "search {}: chose trial {} of {} ({})", name, winner + 1, all.size(),
      space.describe(winner));
  return result;
}

}  // namespace pansurv
