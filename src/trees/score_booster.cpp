#include "trees/score_booster.hpp"

#include <numeric>

namespace pansurv {
namespace {

/// Adds the slope and the curvature of each leaf to `sums`, side by side.
void sum_by_leaf(ScoreDerivatives derivatives, std::span<const Leaf> leaves, std::span<double> sums) {
  // Neighbours go to different copies, so that one addition need not wait for the last.
  constexpr std::size_t copies = 8;
  std::vector<Eigen::Array2d> parts(copies * sums.size() / 2, Eigen::Array2d::Zero());
  for_blocks(std::ssize(leaves), 256, [&](Range block) {
    std::array<double, 512> pairs;
    std::array<std::uint32_t, 256> places;
#pragma omp simd
    for (Index i = 0; i < block.size(); ++i) {
      pairs[2 * i] = derivatives.slopes[block.begin + i];
      pairs[2 * i + 1] = derivatives.curvatures[block.begin + i];
      places[i] = leaves[block.begin + i] * std::uint32_t{copies} + static_cast<std::uint32_t>(i) % copies;
    }
    Eigen::Array2d* part = parts.data();
#pragma GCC unroll 4
    for (Index i = 0; i < block.size(); ++i) part[places[i]] += Eigen::Array2d::Map(&pairs[2 * i]);
  });
  for (std::size_t part = 0; part < parts.size(); ++part)
    as_array(&sums[part / copies * 2], 2) += parts[part];
}

}  // namespace

bool ScoreBooster::finished() const {
  const BoostingSettings& settings = context_->settings;
  const double patience = std::max<double>(settings.patience, settings.patience_per_round * best_round_);
  return rounds() >= settings.rounds || (settings.patience > 0 && rounds() - best_round_ >= patience);
}

void ScoreBooster::keep_promising_features() {
  const Binning& binning = context_->binning();
  const std::vector<float>& gains = context_->grower.gains();
  constexpr double least = 1000, share = 24;
  // A rare code costs far less to try than a measurement, and tells less.
  const auto size_of = [&](int j) { return std::min(binning.features[j].count, 32); };
  std::vector<int> order = binning.all.features;
  const int all = std::transform_reduce(order.begin(), order.end(), 0, std::plus(), size_of);
  auto room = static_cast<int>(std::max(least, all / share));
  if (2 * room < all) {
    std::erase_if(order, [&](int j) { return gains[j] <= 0; });
    std::ranges::sort(order, {}, [&](int j) { return std::pair(-gains[j], j); });
    order.erase(std::ranges::find_if(order, [&](int j) { return (room -= size_of(j)) < 0; }), order.end());
    std::ranges::sort(order);
  }
  promising_.assign(order, binning.features);
}

GrownTree ScoreBooster::grow(ScoreDerivatives derivatives, Random& random) {
  const Binning& binning = context_->binning();
  TreeGrower& grower = context_->grower;
  if (const double share = context_->settings.feature_share; share < 1) {
    std::vector<int> drawn = binning.all.features;
    random.shuffle(drawn);
    drawn.resize(static_cast<std::size_t>(std::ceil(share * static_cast<double>(drawn.size()))));
    std::ranges::sort(drawn);
    promising_.assign(drawn, binning.features);
    return grower.grow(derivatives, promising_, random);
  }
  if (!context_->settings.screens) return grower.grow(derivatives, binning.all, random);
  if (rounds() % static_cast<int>(std::clamp(1 / context_->settings.learning_rate + 0.5, 1.0, 20.0)) != 0)
    return grower.grow(derivatives, promising_, random);
  GrownTree tree = grower.grow(derivatives, binning.all, random);
  keep_promising_features();
  return tree;
}

void ScoreBooster::add_tree() {
  BoostingContext& context = *context_;
  const BoostingSettings& settings = context.settings;
  Random random(settings.seed, Purpose::batches, number_, rounds());
  const BySample<ScoreDerivatives> derivatives{context.grower.subsampled(losses_[0]->derivatives(), random),
                                               losses_[1]->derivatives()};
  GrownTree& tree = trees_.emplace_back(grow(derivatives[0], random));

  // The leaves' values come from everyone, and not from the sample that chose the splits.
  const Index leaves = std::ssize(tree.values);
  Matrix<double> sums = Matrix<double>::Zero(2 * leaves, 2);
  for (const int s : {0, 1}) {
    tree.find_leaves((*context.people)[s], context.leaves[s]);
    sum_by_leaf(derivatives[s], context.leaves[s], std::span(&sums(s * leaves, 0), 2 * leaves));
  }
  context.comm.sum(sums.data(), sums.size());
  const bool relative = losses_[0]->is_relative();
  BySample<Eigen::ArrayXd> slopes, curvatures, shares;
  for (const int s : {0, 1}) {
    curvatures[s] = sums.col(1).segment(s * leaves, leaves);
    shares[s] = curvatures[s] / std::max(1e-12, curvatures[s].sum());
    slopes[s] = sums.col(0).segment(s * leaves, leaves);
    if (relative) slopes[s] -= shares[s] * slopes[s].sum();
  }
  Eigen::ArrayXd steps = -slopes[0] / (curvatures[0] + settings.growth.ridge + 1e-9);
  steps = learning_rate_ * steps.min(settings.max_step).max(-settings.max_step);
  // A grid far coarser than the sums' rounding makes the values the same on any number of ranks.
  steps = (steps * 0x1p20).round() * 0x1p-20;
  tree.values.assign(steps.begin(), steps.end());
  for (const int s : {0, 1}) losses_[s]->add(context.leaves[s], tree.values);

  steps -= (shares[1] * steps).sum();
  history_.push_back(relative ? history_.back() + (steps * (slopes[1] + curvatures[1] * steps / 2)).sum()
                              : losses_[1]->value());
  if (settings.patience == 0 || history_.back() < history_[best_round_] - 1e-7) best_round_ = rounds();
}

Archive ScoreBooster::state() const {
  Archive state;
  state.insert("trees", archive_of_grown(trees_));
  state.put("history", history_);
  state.put("promising", promising_.features);
  state.put_scalar("best_round", best_round_);
  return state;
}

void ScoreBooster::restore(const Archive& state) {
  trees_ = grown_trees_in(state.under("trees"));
  history_ = state.get<double>("history");
  promising_.assign(state.get<int>("promising"), context_->binning().features);
  best_round_ = state.scalar<int>("best_round");
}

int ScoreBooster::likely_round() const {
  if (context_->settings.patience == 0) return rounds();
  double total = 0, sum = 0;
  for (int round = 0; round <= rounds(); ++round) {
    const double weight = std::exp(history_[best_round_] - history_[round]) / std::sqrt(round + 1);
    total += weight;
    sum += weight * round;
  }
  return static_cast<int>(sum / total + 0.51);
}

}  // namespace pansurv
