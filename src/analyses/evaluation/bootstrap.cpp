#include "analyses/evaluation/bootstrap.hpp"

#include <algorithm>

#include "stats/statistics.hpp"

namespace pansurv {

Bootstrap::Bootstrap(std::uint64_t seed, std::vector<std::uint64_t> keys, Index resamples)
    : seed_(seed), keys_(std::move(keys)), resamples_(resamples), kept_(blocks_of_draws(resamples)) {}

std::vector<Draws> Bootstrap::run(const Communicator& group, Index statistics,
                                  const std::function<void(DrawWeights, std::span<Lanes>)>& compute) {
  constexpr Index most_bytes_kept = Index{1} << 30;
  const Index blocks = std::ssize(kept_);
  const Range mine = group.share(blocks);
  std::vector<Lanes> computed(blocks * statistics);
  for (Index block = mine.begin; block < mine.end; ++block) {
    std::vector<Copies>& weights = kept_[block];
    if (weights.empty()) weights = draw_weights(seed_, keys_, block);
    compute(weights, std::span(computed).subspan(block * statistics, statistics));
    if ((block - mine.begin + 1) * std::ssize(keys_) * lanes > most_bytes_kept)
      weights = std::vector<Copies>();
  }
  std::vector<Index> offsets{0};
  for (int rank = 0; rank < group.size(); ++rank) {
    offsets.push_back(even_share(blocks, rank, group.size()).end * statistics);
  }
  group.gather_in_place(computed.data(), sizeof(Lanes), offsets);

  std::vector<Draws> draws(statistics, Draws(resamples_ + 1));
  for (Index s = 0; s < statistics; ++s) {
    for (Index d = 0; d <= resamples_; ++d) draws[s][d] = computed[d / lanes * statistics + s][d % lanes];
  }
  return draws;
}

double clusters_among(std::vector<std::uint64_t> keys) {
  std::ranges::sort(keys);
  Index squares = 0;
  for (auto first = keys.begin(), end = first; first != keys.end(); first = end) {
    end = std::find_if(first, keys.end(), [&](std::uint64_t key) { return key != *first; });
    squares += (end - first) * (end - first);
  }
  const Index people = std::ssize(keys);
  return squares == people ? infinity : static_cast<double>(people * people) / static_cast<double>(squares);
}

// Poisson weights already raise the variance by about G / (G - 1), so only Student's quantile is lacking.
double widening_of_resamples(double clusters) {
  if (clusters >= ample_clusters) return 1;
  return clusters >= 2 ? student_quantile(0.975, clusters - 1) / z_95 : not_a_number;
}

}  // namespace pansurv
