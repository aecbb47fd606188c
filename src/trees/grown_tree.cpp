#include "trees/grown_tree.hpp"

namespace pansurv {
namespace {

/// A TreeEnsemble holds each tree level by level.
void append_nodes(const GrownTree& tree, const Binning& binning, std::vector<TreeEnsemble::Node>& nodes,
                  std::vector<int>& level_sets) {
  struct Reached {
    int leaf;
    int step;  ///< that splits the leaf next, or -1
  };
  std::vector<int> next_step(tree.values.size(), -1);
  std::vector<std::array<Reached, 2>> children(tree.splits.size());
  for (auto step = static_cast<int>(tree.splits.size()) - 1; step >= 0; --step) {
    const int leaf = tree.splits[step].leaf;
    children[step] = {{{leaf, std::exchange(next_step[leaf], step)}, {step + 1, next_step[step + 1]}}};
  }

  std::vector<Reached> reached{{0, next_step[0]}};
  for (std::size_t done = 0; done < reached.size(); ++done) {
    const Reached at = reached[done];
    if (at.step < 0) {
      nodes.push_back({-1, tree.values[at.leaf], 0, 0});
      continue;
    }
    const BinSplit& split = tree.splits[at.step].split;
    const FeatureBins& bins = binning.features[split.feature];
    const auto below = static_cast<int>(reached.size() - done);
    reached.insert(reached.end(), children[at.step].begin(), children[at.step].end());
    const float cut =
        split.first_right > 1 ? bins.cuts[split.first_right - 2] : std::numeric_limits<float>::lowest();
    nodes.push_back({split.feature, cut, below, split.right[0] ? below + 1 : below});
    if (!bins.is_category()) continue;
    const int rule = nodes.back().rule = static_cast<int>(level_sets.size());
    level_sets.push_back(0);
    for (int level = 0; level < std::ssize(bins.of_level); ++level) {
      if (split.right[bins.of_level[level]]) level_sets.push_back(level);
    }
    level_sets[rule] = static_cast<int>(level_sets.size()) - rule - 1;
  }
}

}  // namespace

void GrownTree::find_leaves(const BinnedPeople& people, std::span<Leaf> leaves) const {
  std::ranges::fill(leaves, Leaf{0});
  for (std::size_t n = 0; n < splits.size(); ++n)
    people.divide(splits[n].split, static_cast<Leaf>(splits[n].leaf), static_cast<Leaf>(n + 1), leaves);
}

Archive archive_of_grown(std::span<const GrownTree> trees) {
  std::vector<Index> counts;
  std::vector<std::uint8_t> steps;
  std::vector<float> values;
  for (const GrownTree& tree : trees) {
    counts.push_back(std::ssize(tree.splits));
    for (const std::byte byte : std::as_bytes(std::span(tree.splits)))
      steps.push_back(static_cast<std::uint8_t>(byte));
    std::ranges::copy(tree.values, std::back_inserter(values));
  }
  Archive stored;
  stored.put("splits", std::move(counts));
  stored.put("steps", std::move(steps));
  stored.put("values", std::move(values));
  return stored;
}

std::vector<GrownTree> grown_trees_in(const Archive& stored) {
  const std::uint8_t* step = stored.get<std::uint8_t>("steps").data();
  auto value = stored.get<float>("values").begin();
  std::vector<GrownTree> trees;
  for (const Index count : stored.get<Index>("splits")) {
    trees.push_back({std::vector<GrownTree::Step>(count), {value, value + count + 1}});
    value += count + 1;
    for (std::byte& byte : std::as_writable_bytes(std::span(trees.back().splits))) byte = std::byte{*step++};
  }
  return trees;
}

TreeEnsemble ensemble_of(std::span<const GrownTree> trees, const Binning& binning) {
  std::vector<TreeEnsemble::Node> nodes;
  std::vector<int> level_sets;
  for (const GrownTree& tree : trees) append_nodes(tree, binning, nodes, level_sets);
  return TreeEnsemble(std::move(nodes), std::move(level_sets));
}

}  // namespace pansurv
