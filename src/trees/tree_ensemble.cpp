#include "trees/tree_ensemble.hpp"

#include <charconv>
#include <cmath>

namespace pansurv {
namespace {

/// The numbers of every JSON array called `key`, in order: one array for each tree.
template <class T>
std::vector<std::vector<T>> arrays_named(std::string_view json, std::string_view key) {
  const std::string opening = fmt::format("\"{}\":[", key);
  std::vector<std::vector<T>> arrays;
  for (auto at = json.find(opening); at != std::string_view::npos; at = json.find(opening, at + 1)) {
    std::vector<T>& numbers = arrays.emplace_back();
    for (const char* next = json.data() + at + opening.size() - 1; *next != ']';) {
      const auto parsed = std::from_chars(next + 1, json.data() + json.size(), numbers.emplace_back());
      // Out of range here means a denormal leaf, which is as good as the zero that stays.
      if (parsed.ec == std::errc::invalid_argument) fail("XGBoost wrote '{}' in an unknown form", key);
      next = parsed.ptr;
    }
  }
  return arrays;
}

}  // namespace

TreeEnsemble::TreeEnsemble(std::vector<Node> nodes) : nodes_(std::move(nodes)) {
  int last_reached = -1;
  for (int n = 0; n < std::ssize(nodes_); ++n) {
    if (n > last_reached) roots_.push_back(n);
    if (nodes_[n].feature >= 0) last_reached = n + nodes_[n].below + 1;
  }
}

TreeEnsemble TreeEnsemble::from_json(std::string_view model) {
  const auto left = arrays_named<int>(model, "left_children");
  const auto right = arrays_named<int>(model, "right_children");
  const auto missing_left = arrays_named<int>(model, "default_left");
  const auto features = arrays_named<int>(model, "split_indices");
  const auto values = arrays_named<float>(model, "split_conditions");
  std::vector<Node> nodes;
  for (std::size_t t = 0; t < left.size(); ++t) {
    // Walking from the root leaves pruned nodes behind.
    std::vector<int> reached{0};
    for (std::size_t done = 0; done < reached.size(); ++done) {
      const int n = reached[done];
      if (left[t].at(n) < 0) {
        nodes.push_back({-1, values.at(t).at(n), 0, 0});
        continue;
      }
      const auto below = static_cast<int>(reached.size() - done);
      nodes.push_back({features.at(t).at(n), values.at(t).at(n), below,
                       missing_left.at(t).at(n) != 0 ? below : below + 1});
      reached.insert(reached.end(), {left[t][n], right.at(t).at(n)});
    }
  }
  return TreeEnsemble(std::move(nodes));
}

void TreeEnsemble::renumber_features(std::span<const int> numbers) {
  for (Node& node : nodes_) {
    if (node.feature >= 0) node.feature = numbers[node.feature];
  }
}

float TreeEnsemble::predict(const float* features) const {
  float sum = 0;
  for (const int root : roots_) {
    const Node* node = &nodes_[root];
    while (node->feature >= 0) {
      const float value = features[node->feature];
      node += std::isnan(value) ? node->missing : node->below + (value < node->value ? 0 : 1);
    }
    sum += node->value;
  }
  return sum;
}

Archive archive_of(const std::vector<TreeEnsemble>& ensembles) {
  std::vector<Index> first{0};
  std::vector<int> links;
  std::vector<float> values;
  for (const TreeEnsemble& ensemble : ensembles) {
    for (const TreeEnsemble::Node& node : ensemble.nodes()) {
      links.insert(links.end(), {node.feature, node.below, node.missing});
      values.push_back(node.value);
    }
    first.push_back(std::ssize(values));
  }
  Archive stored;
  stored.put("links", std::move(links), {first.back(), 3});
  stored.put("value", std::move(values));
  stored.put("first_node", std::move(first));
  return stored;
}

std::vector<TreeEnsemble> ensembles_in(const Archive& stored) {
  const auto& first = stored.get<Index>("first_node");
  const auto& links = stored.get<int>("links");
  const auto& values = stored.get<float>("value");
  std::vector<TreeEnsemble> ensembles;
  for (std::size_t e = 0; e + 1 < first.size(); ++e) {
    std::vector<TreeEnsemble::Node> nodes;
    for (Index n = first[e]; n < first[e + 1]; ++n)
      nodes.push_back({links[3 * n], values[n], links[3 * n + 1], links[3 * n + 2]});
    ensembles.emplace_back(std::move(nodes));
  }
  return ensembles;
}

}  // namespace pansurv
