#include "trees/tree_shap.hpp"

#include <bit>
#include <utility>

namespace pansurv {
namespace {

constexpr Index word_bits = 64;

}  // namespace

/// Visits the leaves that mixtures of one person and some references can reach.
class TreeShap::Walk {
 public:
  Walk(const TreeShap& shap, std::span<const Index> references)
      : shap_(&shap),
        nodes_(shap.trees_.nodes().data()),
        weight_(1 / static_cast<float>(references.size())),
        chosen_(divide_up(shap.references_, word_bits)),
        owners_(shap.features_.size()) {
    for (const Index r : references) chosen_[r / word_bits] |= std::uint64_t{1} << (r % word_bits);
  }

  void add_tree(int root, const float* row, float* attributions) {
    row_ = row;
    attributions_ = attributions;
    for (word_ = 0; word_ < std::ssize(chosen_); ++word_) {
      below_ = shap_->below_.data() + word_ * std::ssize(shap_->places_);
      if (chosen_[word_] != 0) visit(root, chosen_[word_], 0, 0);
    }
  }

 private:
  enum class Owner : std::uint8_t { nobody, person, reference };
  /// What the leaves under a node give to each feature that is the person's, and take from each other one.
  struct Shares {
    float given = 0;
    float taken = 0;

    Shares& operator+=(Shares other) { return given += other.given, taken += other.taken, *this; }
  };

  Shares visit(int n, std::uint64_t references, int own, int others) {
    if (references == 0) return {};
    if (nodes_[n].feature >= 0) return split(n, references, own, others);
    const float value = nodes_[n].value * weight_ * static_cast<float>(std::popcount(references));
    return {value * shap_->shares_[own][others], value * shap_->shares_[others][own]};
  }

  Shares split(int n, std::uint64_t references, int own, int others) {
    const TreeEnsemble::Node& node = nodes_[n];
    const int steps = shap_->trees_.steps_from(node, row_[node.feature]);
    const int near = n + steps;
    const int place = shap_->places_[n];
    Owner& owner = owners_[place];
    if (owner == Owner::person) return visit(near, references, own, others);

    const std::uint64_t apart = references & (steps == node.below ? ~below_[n] : below_[n]);
    Shares shares = visit(near, references & ~apart, own, others);
    if (apart == 0) return shares;
    const int far = n + 2 * node.below + 1 - steps;
    if (owner == Owner::reference) return shares += visit(far, apart, own, others);

    owner = Owner::person;
    const Shares with = visit(near, apart, own + 1, others);
    owner = Owner::reference;
    const Shares without = visit(far, apart, own, others + 1);
    owner = Owner::nobody;
    attributions_[place] += with.given - without.taken;
    return (shares += with) += without;
  }

  const TreeShap* shap_;
  const TreeEnsemble::Node* nodes_;
  float weight_;
  std::vector<std::uint64_t> chosen_;
  std::vector<Owner> owners_;
  Index word_ = 0;
  const std::uint64_t* below_ = nullptr;
  const float* row_ = nullptr;
  float* attributions_ = nullptr;
};

TreeShap::TreeShap(TreeEnsemble trees, const float* references, Index count, Index stride)
    : trees_(std::move(trees)), references_(count), features_(trees_.features()) {
  const std::vector<TreeEnsemble::Node>& nodes = trees_.nodes();
  std::vector<int> depths(nodes.size());
  for (Index n = 0; n < std::ssize(nodes); ++n) {
    if (nodes[n].feature < 0) continue;
    depths[n + nodes[n].below] = depths[n + nodes[n].below + 1] = depths[n] + 1;
  }
  for (const TreeEnsemble::Node& node : nodes)
    places_.push_back(
        static_cast<int>(std::ranges::lower_bound(features_, node.feature) - features_.begin()));

  const int most = std::min<int>(depths.empty() ? 0 : std::ranges::max(depths), std::ssize(features_));
  shares_.assign(most + 1, std::vector<float>(most + 1));
  for (int a = 1; a <= most; ++a) {
    double share = 1.0 / a;
    for (int b = 0; b <= most; ++b) {
      shares_[a][b] = static_cast<float>(share);
      share *= (b + 1.0) / (a + b + 1);
    }
  }

  below_.resize(divide_up(count, word_bits) * nodes.size());
  for (Index r = 0; r < count; ++r) {
    std::uint64_t* word = below_.data() + r / word_bits * std::ssize(nodes);
    for (const TreeEnsemble::Node& node : nodes) {
      if (node.feature >= 0 && trees_.steps_from(node, references[r * stride + node.feature]) == node.below)
        *word |= std::uint64_t{1} << (r % word_bits);
      ++word;
    }
  }
}

void TreeShap::add(const float* row, std::span<const Index> references, float* attributions) const {
  Walk walk(*this, references);
  for (const int root : trees_.roots()) walk.add_tree(root, row, attributions);
}

void TreeShap::attribute(const float* rows, Index count, Index stride, float* attributions) const {
  constexpr Index most_remembered_splits = 15;
  const Index width = std::ssize(features_);
  std::fill_n(attributions, count * width, 0.0F);
  Walk walk(*this, places_in({0, references_}));

  const std::vector<TreeEnsemble::Node>& nodes = trees_.nodes();
  const std::vector<int>& roots = trees_.roots();
  std::vector<float> scratch(width);
  std::vector<int> splits;
  std::vector<int> starts;  // in `remembered`, for each way to answer the tree's splits
  std::vector<float> remembered;
  for (std::size_t t = 0; t < roots.size(); ++t) {
    splits.clear();
    for (int n = roots[t]; n < (t + 1 < roots.size() ? roots[t + 1] : std::ssize(nodes)); ++n) {
      if (nodes[n].feature >= 0) splits.push_back(n);
    }
    if (std::ssize(splits) > most_remembered_splits) {
      for (Index i = 0; i < count; ++i) walk.add_tree(roots[t], rows + i * stride, attributions + i * width);
      continue;
    }
    starts.assign(std::size_t{1} << splits.size(), -1);
    remembered.clear();
    for (Index i = 0; i < count; ++i) {
      const float* row = rows + i * stride;
      std::size_t answers = 0;
      for (const int n : splits)
        answers = 2 * answers + trees_.steps_from(nodes[n], row[nodes[n].feature]) - nodes[n].below;
      if (starts[answers] < 0) {
        starts[answers] = static_cast<int>(remembered.size());
        walk.add_tree(roots[t], row, scratch.data());
        for (const int n : splits) remembered.push_back(std::exchange(scratch[places_[n]], 0.0F));
      }
      const float* value = remembered.data() + starts[answers];
      for (const int n : splits) attributions[i * width + places_[n]] += *value++;
    }
  }
}

}  // namespace pansurv
