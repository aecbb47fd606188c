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

/// [members, outcomes], for outcomes that have a score from every member.
Matrix<double> weights_of_like_outcomes(const std::vector<WeightEvidence>& evidence,
                                        const std::vector<Tuning>& tunings) {
  const Index count = std::ssize(tunings);
  // An outcome's weights scatter by about 0.15 around its study's. Those may be almost anything, but add up
  // to about 1.
  const Matrix<double> identity = Matrix<double>::Identity(count, count);
  constexpr double own_precision = 45;
  const Matrix<double> common_precision = (8 * identity).array() + 30;
  WeightEvidence of_all{0, Vector<double>::Zero(count), Matrix<double>::Zero(count, count)};
  for (const WeightEvidence& own : evidence) {
    // What an outcome says of the common weights is blurred by how far its own may differ from them.
    const OrderedCholesky blur(identity + own.information / own_precision, std::vector<bool>(count), 0);
    of_all.events += own.events;
    of_all.slopes += blur.solve(own.slopes);
    for (Index m = 0; m < count; ++m) of_all.information.col(m) += blur.solve(own.information.col(m));
  }
  // Where data are scarce a simple model is more often the best, and elsewhere the prior hardly counts.
  Vector<double> centre(count);
  for (Index m = 0; m < count; ++m)
    centre[m] = tunings[m] == Tuning::none ? 1 + 300 / (100 + of_all.events) : 1;
  const Vector<double> common = best_weights(of_all, centre / centre.sum(), common_precision);
  Matrix<double> weights(count, std::ssize(evidence));
  for (Index k = 0; k < weights.cols(); ++k)
    weights.col(k) = best_weights(evidence[k], common, own_precision * identity);
  return weights;
}

}  // namespace

void discount_tuning(std::vector<WeightEvidence>& evidence, const std::vector<Tuning>& tunings) {
  // Each choice flatters the member by about this much.
  constexpr double optimism = 1;
  double events = 1;
  for (const WeightEvidence& own : evidence) events += own.events;
  for (WeightEvidence& own : evidence) {
    for (Index m = 0; m < std::ssize(tunings); ++m) {
      if (tunings[m] == Tuning::each_outcome && own.events > 0) own.slopes[m] -= optimism;
      if (tunings[m] == Tuning::all_outcomes) own.slopes[m] -= optimism * own.events / events;
    }
  }
}

Matrix<double> blend_weights(const std::vector<WeightEvidence>& evidence, const std::vector<Tuning>& tunings,
                             const Matrix<double>& scored) {
  std::map<std::vector<Index>, std::vector<Index>> outcomes_by_members;
  for (Index k = 0; k < scored.cols(); ++k) {
    std::vector<Index> members = places_in({0, scored.rows()});
    std::erase_if(members, [&](Index m) { return scored(m, k) == 0; });
    if (!members.empty()) outcomes_by_members[members].push_back(k);
  }
  Matrix<double> weights = Matrix<double>::Zero(scored.rows(), scored.cols());
  for (const auto& [members, outcomes] : outcomes_by_members) {
    std::vector<WeightEvidence> own_evidence;
    for (const Index k : outcomes)
      own_evidence.push_back(
          {evidence[k].events, evidence[k].slopes(members), evidence[k].information(members, members)});
    std::vector<Tuning> own_tunings;
    for (const Index m : members) own_tunings.push_back(tunings[m]);
    weights(members, outcomes) = weights_of_like_outcomes(own_evidence, own_tunings);
  }
  return weights;
}

Matrix<double> outcomes_scored(const Scorers& members, Index terms) {
  const Matrix<double> average_people = Matrix<double>::Zero(Scorer::block_rows, terms);
  Matrix<double> scores, scored;
  for (Index m = 0; m < std::ssize(members); ++m) {
    members[m]->score(average_people, scores);
    scored.resize(std::ssize(members), scores.cols());
    for (Index k = 0; k < scores.cols(); ++k) scored(m, k) = std::isnan(scores(0, k)) ? 0 : 1;
  }
  return scored;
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
