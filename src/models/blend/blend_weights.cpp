#include "models/blend/blend_weights.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "stats/ordered_cholesky.hpp"

namespace pansurv {
namespace {

/// Maximises a likelihood with a normal prior about `centre`, over weights that are not negative.
Vector<double> best_weights(const WeightEvidence& evidence, const Vector<double>& centre,
                            const Matrix<double>& precision) {
  const Vector<double> pull = evidence.slopes + precision * centre;
  const Matrix<double> curvature = evidence.information + precision;
  Vector<double> weights = centre;
  for (int sweep = 0; sweep < 500; ++sweep) {
    for (Index m = 0; m < weights.size(); ++m)
      weights[m] = std::max(0.0, weights[m] + (pull[m] - curvature.row(m).dot(weights)) / curvature(m, m));
  }
  // Where nothing is predicted, the members' order of people is still a better guess than none.
  return weights.allFinite() && weights.sum() > 0.05 ? weights : Vector<double>(0.05 * centre);
}

/// [members, outcomes], for outcomes that have a score from every member. `guess` adds up to 1.
Matrix<double> weights_of_like_outcomes(const std::vector<WeightEvidence>& evidence,
                                        const Vector<double>& guess) {
  const Index count = guess.size();
  // An outcome's weights scatter by about 0.15 around its study's. Those scatter around the guess by half of
  // an equal weight, but still add up to about 1.
  const Matrix<double> identity = Matrix<double>::Identity(count, count);
  constexpr double own_precision = 45;
  const Matrix<double> common_precision = (static_cast<double>(4 * count * count) * identity).array() + 30;
  WeightEvidence of_all{0, Vector<double>::Zero(count), Matrix<double>::Zero(count, count)};
  for (const WeightEvidence& own : evidence) {
    // What an outcome says of the common weights is blurred by how far its own may differ from them.
    const OrderedCholesky blur(identity + own.information / own_precision, std::vector<bool>(count), 0);
    of_all.slopes += blur.solve(own.slopes);
    for (Index m = 0; m < count; ++m) of_all.information.col(m) += blur.solve(own.information.col(m));
  }
  const Vector<double> common = best_weights(of_all, guess, common_precision);
  Matrix<double> weights(count, std::ssize(evidence));
  for (Index k = 0; k < weights.cols(); ++k)
    weights.col(k) = best_weights(evidence[k], common, own_precision * identity);
  return weights;
}

/// The outcomes that each set of members has scores for.
std::map<std::vector<Index>, std::vector<Index>> outcomes_by_members(const FitJob& job,
                                                                     const Scorers& members) {
  const Matrix<double> average_people = Matrix<double>::Zero(Scorer::block_rows, job.encoder.terms());
  std::vector<std::vector<Index>> scored_by(job.outcomes.size());
  Matrix<double> scores;
  for (Index m = 0; m < std::ssize(members); ++m) {
    members[m]->score(average_people, scores);
    for (Index k = 0; k < scores.cols(); ++k) {
      if (!std::isnan(scores(0, k))) scored_by[k].push_back(m);
    }
  }
  std::map<std::vector<Index>, std::vector<Index>> outcomes;
  for (Index k = 0; k < std::ssize(scored_by); ++k) {
    if (!scored_by[k].empty()) outcomes[scored_by[k]].push_back(k);
  }
  return outcomes;
}

}  // namespace

void discount_tuning(const FitJob& job, const std::vector<MemberTraits>& traits,
                     std::vector<WeightEvidence>& evidence) {
  // The more terms a member can follow, the more a choice of when to stop follows the sample's own noise. The
  // sizes are from the gaps between such slopes and those of test people, on the benchmarks' panel.
  const double freedom = std::log1p(static_cast<double>(job.encoder.terms()));
  // Many outcomes also share more of what a member learns, and leave less to their own choices.
  const double own_share = std::pow(static_cast<double>(evidence.size()), -0.3);
  double events = 1;
  for (const WeightEvidence& own : evidence) events += own.events;
  for (WeightEvidence& own : evidence) {
    for (Index m = 0; m < std::ssize(traits); ++m) {
      if (traits[m].tuning == Tuning::each_outcome)
        own.slopes[m] -= freedom * own_share * std::min(0.9, 0.1 * std::sqrt(own.events));
      if (traits[m].tuning == Tuning::all_outcomes) own.slopes[m] -= freedom * 0.6 * own.events / events;
    }
  }
}

Matrix<double> blend_weights(const FitJob& job, const Scorers& members,
                             const std::vector<MemberTraits>& traits,
                             const std::vector<WeightEvidence>& evidence) {
  double mean_events = 1;
  for (const OutcomeCounts& counts : count_outcomes(job.comm, job.training.follow_up))
    mean_events += static_cast<double>(counts.events) / static_cast<double>(job.outcomes.size());
  // With under ten events for each term, a linear score is ever more often the best.
  const double linear_favour = 1 + 10 * static_cast<double>(job.encoder.terms()) / mean_events;
  Matrix<double> weights = Matrix<double>::Zero(std::ssize(members), job.outcomes.size());
  for (const auto& [some, outcomes] : outcomes_by_members(job, members)) {
    std::vector<WeightEvidence> own;
    for (const Index k : outcomes)
      own.push_back({evidence[k].events, evidence[k].slopes(some), evidence[k].information(some, some)});
    Vector<double> guess(some.size());
    for (Index m = 0; m < guess.size(); ++m) guess[m] = traits[some[m]].is_linear ? linear_favour : 1;
    weights(some, outcomes) = weights_of_like_outcomes(own, guess / guess.sum());
  }
  return weights;
}

Matrix<double> variance_shares(const std::vector<WeightEvidence>& evidence, const Matrix<double>& weights) {
  Matrix<double> shares(weights.rows(), weights.cols());
  for (Index k = 0; k < shares.cols(); ++k) {
    const Vector<double> own = weights.col(k);
    const Vector<double> parts = own.cwiseProduct(evidence[k].information * own).cwiseMax(0);
    shares.col(k) = parts / parts.sum();
  }
  return shares;
}

}  // namespace pansurv
