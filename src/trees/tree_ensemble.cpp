#include "trees/tree_ensemble.hpp"

#include <algorithm>
#include <array>

#include "survival/ordering.hpp"

namespace pansurv {
namespace {

/// Up to this size, asking everyone all of a tree's questions at once is quicker than following each person.
constexpr Index most_nodes_of_small_tree = 127;

}  // namespace

TreeEnsemble::TreeEnsemble(std::vector<Node> nodes, std::vector<int> level_sets)
    : nodes_(std::move(nodes)), level_sets_(std::move(level_sets)) {
  int last_reached = -1;
  for (int n = 0; n < std::ssize(nodes_); ++n) {
    if (n > last_reached) roots_.push_back(n);
    if (nodes_[n].feature >= 0) last_reached = n + nodes_[n].below + 1;
  }
}

std::vector<int> TreeEnsemble::features() const {
  std::vector<int> found;
  for (const Node& node : nodes_) {
    if (node.feature >= 0) found.push_back(node.feature);
  }
  sort_distinct(found);
  return found;
}

void TreeEnsemble::renumber_features(std::span<const int> numbers) {
  for (Node& node : nodes_) {
    if (node.feature >= 0) node.feature = numbers[node.feature];
  }
}

void TreeEnsemble::append(const TreeEnsemble& others, float weight) {
  for (const int root : others.roots_) roots_.push_back(root + static_cast<int>(nodes_.size()));
  for (Node node : others.nodes_) {
    if (node.feature < 0) node.value *= weight;
    if (node.rule >= 0) node.rule += static_cast<int>(level_sets_.size());
    nodes_.push_back(node);
  }
  std::ranges::copy(others.level_sets_, std::back_inserter(level_sets_));
}

float TreeEnsemble::predict(const float* features) const {
  float sum = 0;
  for (const int root : roots_) {
    const Node* node = &nodes_[root];
    while (node->feature >= 0) node += steps_from(*node, features[node->feature]);
    sum += node->value;
  }
  return sum;
}

/// From the leaves up, each node gets the value that each person would find below it.
void TreeEnsemble::add_small_tree(Range tree, const float* values, Index stride, float* sums) const {
  alignas(64) std::array<std::array<float, lanes>, most_nodes_of_small_tree> found;
  for (Index n = tree.size() - 1; n >= 0; --n) {
    const Node node = nodes_[tree.begin + n];
    float* own = found[n].data();
    if (node.feature < 0) {
      found[n].fill(node.value);
      continue;
    }
    const float *value = values + node.feature * stride, *left = found[n + node.below].data(),
                *right = left + lanes;
    if (node.rule != plain) {
      for (Index i = 0; i < lanes; ++i) own[i] = found[n + steps_from(node, value[i])][i];
    } else if (node.missing == node.below) {  // NOLINT(bugprone-branch-clone): NaN takes the other side below
#pragma omp simd
      for (Index i = 0; i < lanes; ++i) {
        const float a = left[i], b = right[i];
        own[i] = value[i] >= node.value ? b : a;
      }
    } else {
#pragma omp simd
      for (Index i = 0; i < lanes; ++i) {
        const float a = left[i], b = right[i];
        own[i] = value[i] < node.value ? a : b;
      }
    }
  }
  as_array(sums, lanes) += as_array(found[0].data(), lanes);
}

/// All take a step in turn, without branches, so that no step waits for the one before it.
void TreeEnsemble::add_large_tree(Range tree, const float* values, Index stride, float* sums) const {
  std::array<const Node*, lanes> at;
  std::array<Index, lanes> people;
  at.fill(&nodes_[tree.begin]);
  std::iota(people.begin(), people.end(), 0);
  for (Index moving = lanes; moving > 0;) {
    const Index count = std::exchange(moving, 0);
    for (Index n = 0; n < count; ++n) {
      const Index i = people[n];
      const Node& node = *at[i];
      const float value = values[node.feature * stride + i];
      const int steps = node.rule != plain || std::isnan(value)
                            ? steps_from(node, value)
                            : node.below + static_cast<int>(value >= node.value);
      at[i] += steps;
      people[moving] = i;
      moving += static_cast<Index>(at[i]->feature >= 0);
    }
  }
  for (Index i = 0; i < lanes; ++i) sums[i] += at[i]->value;
}

void TreeEnsemble::add_predictions(const Matrix<float>& values, float* sums) const {
  for (std::size_t t = 0; t < roots_.size(); ++t) {
    const Range tree = nodes_of(t);
    const auto add = tree.size() <= most_nodes_of_small_tree ? &TreeEnsemble::add_small_tree
                                                             : &TreeEnsemble::add_large_tree;
    for (Index first = 0; first < values.cols(); first += lanes)
      (this->*add)(tree, values.data() + first, values.cols(), sums + first);
  }
}

Archive archive_of(const std::vector<TreeEnsemble>& ensembles) {
  std::vector<Index> node_counts;
  std::vector<Index> set_lengths;
  std::vector<int> links;
  std::vector<float> values;
  std::vector<int> level_sets;
  for (const TreeEnsemble& ensemble : ensembles) {
    for (const TreeEnsemble::Node& node : ensemble.nodes()) {
      links.insert(links.end(), {node.feature, node.below, node.missing, node.rule});
      values.push_back(node.value);
    }
    std::ranges::copy(ensemble.level_sets(), std::back_inserter(level_sets));
    node_counts.push_back(std::ssize(ensemble.nodes()));
    set_lengths.push_back(std::ssize(ensemble.level_sets()));
  }
  Archive stored;
  stored.put("links", std::move(links));
  stored.put("value", std::move(values));
  stored.put("level_sets", std::move(level_sets));
  stored.put("nodes", std::move(node_counts));
  stored.put("level_sets_length", std::move(set_lengths));
  return stored;
}

std::vector<TreeEnsemble> ensembles_in(const Archive& stored) {
  const auto& node_counts = stored.get<Index>("nodes");
  const auto& set_lengths = stored.get<Index>("level_sets_length");
  auto link = stored.get<int>("links").begin();
  auto value = stored.get<float>("value").begin();
  auto set = stored.get<int>("level_sets").begin();
  std::vector<TreeEnsemble> ensembles;
  for (std::size_t e = 0; e < node_counts.size(); set += set_lengths[e++]) {
    std::vector<TreeEnsemble::Node> nodes;
    for (Index n = 0; n < node_counts[e]; ++n, link += 4)
      nodes.push_back({link[0], *value++, link[1], link[2], link[3]});
    ensembles.emplace_back(std::move(nodes), std::vector(set, set + set_lengths[e]));
  }
  return ensembles;
}

}  // namespace pansurv
