#include "trees/factor_loadings.hpp"

#include <cmath>

#include "core/product.hpp"
#include "core/random.hpp"

namespace pansurv {
namespace {

/// Some bins of one feature, as slots in the set of all features.
using BinGroup = Range;

/// Pools each number's bins into four groups and one for missing values. `people` has each slot's.
std::vector<BinGroup> coarse_groups(const Binning& binning, const std::vector<DerivativePair>& people,
                                    Index fewest) {
  std::vector<BinGroup> groups;
  const Index everyone = people[FeatureSet::total_slot];
  for (std::size_t j = 0; j < binning.features.size(); ++j) {
    const FeatureBins& bins = binning.features[j];
    const Index first = binning.all.first_slot[j];
    std::vector<Index> of_bin(&people[first], &people[first] + bins.count);
    if (bins.is_sparse()) of_bin[bins.usual_bin] = everyone - std::reduce(of_bin.begin(), of_bin.end());
    if (everyone - std::ranges::max(of_bin) < fewest) continue;
    const auto present = static_cast<double>(std::max<Index>(1, everyone - of_bin[0]));
    Index before = 0, last = -2;
    for (int b = 0; b < bins.count; ++b) {
      if (of_bin[b] == 0) continue;
      // The outer groups are the smaller, since most effects are strongest there.
      const double middle = (static_cast<double>(before) + static_cast<double>(of_bin[b]) / 2) / present;
      const Index quarter = (middle > 0.16 ? 1 : 0) + (middle > 0.5 ? 1 : 0) + (middle > 0.84 ? 1 : 0);
      const Index kind = b == 0 ? -1 : (bins.is_category() ? b : quarter);
      if (b > 0) before += of_bin[b];
      // The excess in a bin that holds nearly everyone only mirrors that in the others.
      if (10 * of_bin[b] > 9 * everyone) continue;
      if (std::exchange(last, kind) != kind) groups.push_back({first + b, 0});
      groups.back().end = first + b + 1;
    }
  }
  return groups;
}

/// [groups of bins, outcomes]: the events beyond those expected, in standard deviations.
Matrix<float> excess_events(BoostingContext& context, const RiskSets& risk_sets, double most_events) {
  const BinnedPeople& people = (*context.people)[0];
  std::vector<int> everyone(people.people());
  std::iota(everyone.begin(), everyone.end(), 0);
  std::vector<DerivativePair> counts;
  people.measure(context.binning().all, everyone, std::vector<DerivativePair>(everyone.size(), 1).data(),
                 counts);
  context.comm.sum(counts);
  // A group that expects less than one event of the commonest outcome has nothing to tell.
  const auto fewest = static_cast<Index>(static_cast<double>(counts[FeatureSet::total_slot]) / most_events);
  const std::vector<BinGroup> groups = coarse_groups(context.binning(), counts, fewest);

  Matrix<float> excess(std::ssize(groups), risk_sets.outcomes());
  for (Index k = 0; k < excess.cols(); ++k) {
    Random random(context.settings.seed, Purpose::resample, k);
    const auto loss = cox_loss(risk_sets, k, Vector<float>::Zero(people.people()), 1);
    const std::vector<Derivatives> sums = context.grower.sums_by_bin(loss->derivatives(), random);
    // A sample's own total is not quite zero.
    const Derivatives total = sums[FeatureSet::total_slot];
    const double drift = total.slope / std::max(1e-9, total.curvature);
    for (Index g = 0; g < excess.rows(); ++g) {
      double slope = 0, expected = 0;
      for (Index slot = groups[g].begin; slot < groups[g].end; ++slot)
        slope += sums[slot].slope, expected += sums[slot].curvature;
      // The added 1 keeps a single case with a rare code from looking like strong evidence.
      excess(g, k) = static_cast<float>((drift * expected - slope) /
                                        std::sqrt(context.grower.sampling_inflation() * expected + 1));
    }
  }
  return excess;
}

/// Splits the excess events into a part of low rank, which outcomes share, and a sparse part of their own
/// (robust principal components). Plain components would mix outcomes that have nothing in common. Returns
/// up to `most` right singular vectors of the first part, as rows; `images` gets the left ones times the
/// singular values.
Matrix<float> shared_directions(const Matrix<float>& excess, Index most, Matrix<float>& images) {
  // A z-score beyond this counts as the outcome's own, until other outcomes bear it out.
  constexpr float largest_residual = 3;
  // About the largest singular value of pure noise.
  const auto noise = static_cast<float>(0.9 * (std::sqrt(excess.rows()) + std::sqrt(excess.cols())));
  Matrix<float> directions(most, excess.cols()), shrunk, residuals;
  Random random(0, Purpose::initial_weights, 0);
  for (float& value : directions.reshaped()) value = static_cast<float>(random.normal());
  Matrix<float> shared = Matrix<float>::Zero(excess.rows(), excess.cols());
  images.resize(most, excess.rows());
  std::vector<Index> kept;
  // Each round is also one step of orthogonal iteration.
  for (int round = 0; round < 60; ++round) {
    residuals = (excess - shared).cwiseMin(largest_residual).cwiseMax(-largest_residual);
    shared += residuals;
    if (round > 0) multiply(factor(images), factor(shared), directions.data());
    for (Index q = 0; q < most; ++q) {
      for (Index r = 0; r < q; ++r)
        directions.row(q) -= directions.row(q).dot(directions.row(r)) * directions.row(r);
      directions.row(q).normalize();
    }
    multiply(factor(directions), factor(shared).transposed(), images.data());
    const Eigen::RowVectorXf own_squares = residuals.cwiseAbs2().colwise().sum();
    const float chance = 2.5F * std::sqrt(own_squares.mean() * static_cast<float>(excess.cols() - 1));
    shrunk = directions;
    kept.clear();
    for (Index q = 0; q < most; ++q) {
      // What is left without each outcome's agreement with itself must be more than chance gives.
      const float size = images.row(q).norm(),
                  between = size * size - directions.row(q).cwiseAbs2().dot(own_squares);
      const bool real = size > noise && between > chance;
      shrunk.row(q) *= real ? 1 - noise / size : 0;
      if (real) kept.push_back(q);
    }
    multiply(factor(images).transposed(), factor(shrunk), shared.data());
  }
  images = Matrix<float>(images(kept, Eigen::seqN(0, images.cols())));
  return directions(kept, Eigen::seqN(0, directions.cols()));
}

}  // namespace

Matrix<float> factor_loadings(BoostingContext& context, const RiskSets& risk_sets, Index most_factors) {
  const Communicator& comm = context.comm;
  Eigen::ArrayXf events(risk_sets.outcomes());
  for (Index k = 0; k < events.size(); ++k)
    events[k] = static_cast<float>(std::max<Index>(1, risk_sets.outcome(k).events));
  const Matrix<float> excess = excess_events(context, risk_sets, events.maxCoeff());
  if (excess.rows() == 0) return Matrix<float>(0, excess.cols());
  std::vector<float> loadings;
  // Another kind of processor might round otherwise, and all ranks must agree.
  comm.on_root([&] {
    Matrix<float> images;
    const Matrix<float> directions = shared_directions(excess, most_factors, images);
    loadings.resize(directions.size());
    for (Index q = 0; q < directions.rows(); ++q) {
      // Each outcome's z-score on the factor is shrunk by a normal prior on the loadings, which a z-score far
      // beyond the others escapes.
      const Eigen::ArrayXf z = directions.row(q) * images.row(q).norm(), squares = z.square().max(1e-12F);
      const float prior = std::max(0.0F, (squares.min(16) - 1).sum() / events.sum());
      const Eigen::ArrayXf own = (1 - 1 / (1 + prior * events)).max(1 - 6 / squares) * z / events.sqrt();
      const float size = std::sqrt((events * own.square().square()).sum() / (events * own.square()).sum());
      if (size > 0) as_array(&loadings[q * own.size()], own.size()) = own / size;
    }
  });
  comm.broadcast(loadings);
  return Matrix<float>::Map(loadings.data(), std::ssize(loadings) / excess.cols(), excess.cols());
}

}  // namespace pansurv
