#include "analyses/risk/references.hpp"

#include <cmath>
#include <numeric>

#include "analyses/evaluation/sample.hpp"
#include "analyses/evaluation/study_design.hpp"
#include "analyses/risk/piece_hazards.hpp"
#include "core/timing.hpp"
#include "fitting/stratum_labels.hpp"
#include "metrics/horizon.hpp"

namespace pansurv {
namespace {

/// More people would cost memory, and move a cut-off or a mean risk little.
constexpr Index most_reference_people = 50000;
constexpr std::array band_probabilities = {0.33, 0.5, 0.66};

/// The scores or risks of the reference people in one age band.
struct AgeBand {
  std::vector<double> values;
  std::vector<double> weights;  ///< empty without sampling weights

  double mean() const {
    if (weights.empty())
      return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    return std::inner_product(values.begin(), values.end(), weights.begin(), 0.0) /
           std::accumulate(weights.begin(), weights.end(), 0.0);
  }
  /// Without weights it reorders the values.
  double percentile(double probability) {
    return weights.empty() ? quantile(values, probability) : weighted_quantile(values, weights, probability);
  }
};

std::vector<AgeBand> by_age_band(const std::vector<Subject>& subjects, const FollowUp& follow_up,
                                 const std::vector<double>& weights, const std::vector<double>& starts) {
  std::vector<AgeBand> bands(starts.size() + 2);
  for (const Subject& s : subjects) {
    AgeBand& band = bands[age_band_of(starts, follow_up.age[s.person])];
    band.values.push_back(s.score);
    if (!weights.empty()) band.weights.push_back(weights[s.person]);
  }
  return bands;
}

/// Each outcome's rows are filled by one rank, and are zero on the others.
struct References {
  References(Index outcomes, const EvaluateOptions& options)
      : horizons(std::ssize(options.horizons)),
        bands(options.personal ? std::ssize(options.age_bands) + 2 : 0),
        cutoffs(outcomes * horizons),
        scores(outcomes * bands),
        risks(outcomes * horizons * bands),
        cuts(risks.size() * band_probabilities.size()),
        people(risks.size()) {}

  void add(Index k, const Followed& followed, const std::vector<double>& score,
           const std::vector<std::vector<double>>& risk, const std::vector<double>& weights,
           const EvaluateOptions& options) {
    for (Index h = 0; h < horizons; ++h) {
      const std::vector<Subject> subjects = followed.since_baseline(k, risk[h]);
      cutoffs[k * horizons + h] = followed.at_horizon(subjects, options.horizons[h]).youden_cutoff();
      if (bands == 0) continue;
      Index cell = (k * horizons + h) * bands;
      for (AgeBand& band : by_age_band(subjects, followed.follow_up(), weights, options.age_bands)) {
        people[cell] = std::ssize(band.values);
        risks[cell] = band.mean();
        std::ranges::transform(band_probabilities, &cuts[cell++ * band_probabilities.size()],
                               [&](double probability) { return band.percentile(probability); });
      }
    }
    if (bands == 0) return;
    std::ranges::transform(
        by_age_band(followed.since_baseline(k, score), followed.follow_up(), weights, options.age_bands),
        &scores[k * bands], &AgeBand::mean);
  }

  Index horizons, bands;
  std::vector<double> cutoffs, scores, risks, cuts;
  std::vector<Index> people;
};

}  // namespace

Index age_band_of(std::span<const double> starts, double age) {
  return std::isnan(age) ? std::ssize(starts) + 1 : std::ranges::upper_bound(starts, age) - starts.begin();
}

std::vector<std::string> age_band_names(std::span<const double> starts) {
  std::vector<std::string> names{starts.empty() ? "any" : fmt::format("under {}", starts.front())};
  for (std::size_t b = 0; b < starts.size(); ++b) {
    names.push_back(b + 1 < starts.size() ? fmt::format("{} to under {}", starts[b], starts[b + 1])
                                          : fmt::format("{} or over", starts[b]));
  }
  names.emplace_back("unknown");
  return names;
}

Archive fit_references(const Workspace& workspace, const RiskProblem& problem, const Hazards& hazards,
                       const Rows& people) {
  const EvaluateOptions& options = workspace.study.evaluate;
  const Timed timed(Activity::metrics);
  const Communicator& comm = problem.comm;
  const Rows rows = evenly_thinned(people, most_reference_people);
  Matrix<double> my_scores;
  FollowUp follow_up;
  std::vector<int> strata;
  std::vector<double> weights;
  comm.agree([&] {
    weights = sampling_weights_of(workspace, rows);
    my_scores = problem.score(share_of(comm, rows));
    follow_up = follow_up_of(problem.cohort, rows, problem.followed);
    strata = hazards.strata_of(stratum_labels(problem.cohort, rows, problem.strata));
  });
  const auto whole_column = [&](Index k) {
    return comm.gather_all(std::vector<double>(my_scores.col(k).begin(), my_scores.col(k).end()));
  };
  Hazards::People prepared = hazards.prepare(
      follow_up, strata, hazards.has_hazard_of_death() ? whole_column(problem.death) : std::vector<double>());
  if (hazards.in_pieces) prepared.pieces = std::make_shared<PieceRisks>(comm, *problem.pieces, rows);
  const std::vector<int> one_fold(rows.size());
  std::vector<bool> everyone(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) everyone[i] = weights.empty() || weights[i] > 0;
  Followed followed(std::move(follow_up), TimeScale::followup, one_fold, one_fold, everyone, 0,
                    hazards.death_rule == DeathRule::competes);
  followed.set_design(weights, {});

  References found(problem.outcomes, options);
  for_blocks(problem.outcomes, comm.size(), [&](Range round) {
    const Index mine = round.begin + comm.rank();
    std::vector<double> scores;
    for (Index k = round.begin; k < round.end; ++k) {
      std::vector<double> column = whole_column(k);
      if (k == mine) scores = std::move(column);
    }
    if (mine >= round.end) return;
    const ScoreRule& rule = hazards.rules[mine];
    for (double& score : scores) score = rule.slope == 0 ? 0 : std::clamp(score, rule.low, rule.high);
    found.add(mine, followed, scores, hazards.risks(prepared, mine, scores.data(), options.horizons), weights,
              options);
  });
  for (std::vector<double>* values : {&found.cutoffs, &found.scores, &found.risks, &found.cuts})
    comm.sum(*values);
  comm.sum(found.people);

  Archive stored;
  stored.put("horizons", options.horizons);
  stored.put("cutoffs", found.cutoffs, {problem.outcomes, found.horizons});
  if (!options.personal) return stored;
  const Shape shape{problem.outcomes, found.horizons, found.bands};
  stored.put("basis/age_bands", options.age_bands);
  stored.put("basis/score", found.scores, {problem.outcomes, found.bands});
  stored.put("basis/risk", found.risks, shape);
  stored.put("basis/people", found.people, shape);
  stored.put("basis/cuts", found.cuts, {shape[0], shape[1], shape[2], std::ssize(band_probabilities)});
  return stored;
}

}  // namespace pansurv
