#include "models/trees/shap_selection.hpp"

#include <numeric>

#include "scan/rank_correlations.hpp"
#include "trees/grown_tree.hpp"
#include "trees/tree_shap.hpp"

namespace pansurv {

void ShapSelectionOptions::declare(Keys& keys) {
  keys.choice(
      "select", select, {"none", "shap"},
      "With `shap`, the model marks its important features, for `features = MODEL:selected` elsewhere.");
  keys.add("threshold", threshold,
           "The least mean absolute SHAP value of a selected feature, in percent of all features' sum.")
      .at_least(0)
      .at_most(100);
  keys.add("correlation", correlation,
           "Of selected features whose Spearman correlation is beyond this, the one with the fewest gaps "
           "stays, or "
           "else the most important.")
      .above(0)
      .at_most(1);
  keys.add("importance_people", people,
           "With `select`: the most training participants on whom importance and correlation are measured.")
      .at_least(10);
}

std::vector<double> ShapSelection::importance_in(TreeEnsemble trees) const {
  std::vector<double> importance(features_->size());
  const std::vector<int> used = trees.features();
  if (used.empty()) return importance;
  const Index people = sample_->people(), width = std::ssize(used);
  std::vector<int> places(importance.size());
  Matrix<float> values(people, width);
  for (int n = 0; n < width; ++n) {
    places[used[n]] = n;
    values.col(n) = as_array(sample_->values_of(used[n]).data(), people);
  }
  trees.renumber_features(places);

  // Each block has references of its own, so that a rare feature's importance does not hang on a few people.
  constexpr Index block_rows = 1024;
  constexpr Index most_references = 64;
  const Index blocks = divide_up(people, block_rows);
  const Range mine = comm_->share(blocks);
  Matrix<double> sums = Matrix<double>::Zero(blocks, width);
#pragma omp parallel for schedule(dynamic)
  for (Index block = mine.begin; block < mine.end; ++block) {
    Matrix<float> references(std::min(people, most_references), width);
    // They come from all over the table, in case it is sorted.
    for (Index r = 0; r < references.rows(); ++r)
      references.row(r) = values.row((r * blocks + block) * people / (references.rows() * blocks));
    const Range rows = even_share(people, block, blocks);
    Matrix<float> attributions(rows.size(), width);
    TreeShap(trees, references.data(), references.rows(), width)
        .attribute(&values(rows.begin, 0), rows.size(), width, attributions.data());
    sums.row(block) = attributions.cwiseAbs().colwise().sum().cast<double>();
  }
  comm_->sum(sums.data(), sums.size());
  const double total = sums.sum();
  for (Index n = 0; n < width && total > 0; ++n) importance[used[n]] = 100 * sums.col(n).sum() / total;
  return importance;
}

std::vector<int> ShapSelection::stand_ins(const std::vector<int>& ranked) const {
  std::vector<int> found(ranked.size(), -1);
  if (options_.correlation >= 1) return found;
  std::vector<Regressor> regressors;
  std::vector<int> order;
  for (int n = 0; n < std::ssize(ranked); ++n) {
    const std::vector<float> values = sample_->values_of(ranked[n]);
    regressors.emplace_back(std::vector<double>(values.begin(), values.end()));
    // The levels of a category have no order, unless there are just two.
    if ((*features_)[ranked[n]].levels.size() <= 2) order.push_back(n);
  }
  std::ranges::stable_sort(order, {}, [&](int n) { return regressors[n].gaps().size(); });
  const RankCorrelations correlations(regressors);
  std::vector<int> kept;
  for (const int n : order) {
    const auto twin = std::ranges::find_if(
        kept, [&](int other) { return std::abs(correlations.between(n, other)) > options_.correlation; });
    if (twin == kept.end()) {
      kept.push_back(n);
    } else {
      found[n] = ranked[*twin];
    }
  }
  return found;
}

void ShapSelection::add_built_in(std::span<const GrownTree> trees) {
  auto& [weight, gain, cover, total_gain, total_cover] = built_in_;
  const std::size_t first = weight.size();
  for (std::vector<float>& kind : built_in_) kind.resize(first + features_->size());
  for (const GrownTree& tree : trees) {
    for (const GrownTree::Step& step : tree.splits) {
      const std::size_t j = first + step.split.feature;
      weight[j] += 1;
      gain[j] = (total_gain[j] += step.gain) / weight[j];
      cover[j] = (total_cover[j] += step.cover) / weight[j];
    }
  }
}

void ShapSelection::add(const TreeEnsemble& trees, std::span<const GrownTree> grown) {
  const std::vector<double> importance = importance_in(trees);
  const std::size_t first = importance_.size();
  std::ranges::copy(importance, std::back_inserter(importance_));
  rank_.resize(importance_.size(), not_a_number);
  pruned_for_.resize(importance_.size(), -1);
  selected_.resize(importance_.size());
  add_built_in(grown);

  std::vector<int> ranked(importance.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::erase_if(ranked, [&](int j) { return importance[j] == 0; });
  std::ranges::stable_sort(ranked, {}, [&](int j) { return -importance[j]; });
  for (std::size_t n = 0; n < ranked.size(); ++n) rank_[first + ranked[n]] = static_cast<double>(n + 1);
  std::erase_if(ranked, [&](int j) { return importance[j] < options_.threshold; });
  const std::vector<int> others = stand_ins(ranked);
  for (std::size_t n = 0; n < ranked.size(); ++n) {
    pruned_for_[first + ranked[n]] = others[n];
    selected_[first + ranked[n]] = others[n] < 0 ? 1 : 0;
  }
}

void ShapSelection::store_in(Archive& fit) const {
  const auto store = [&]<class T>(const std::string& name, const std::vector<T>& all) {
    const Index count = std::ssize(*features_);
    fit.put_matrix(name, Matrix<T>(Matrix<T>::Map(all.data(), std::ssize(all) / count, count).transpose()));
  };
  store("selected", selected_);
  store("selection/importance", importance_);
  store("selection/rank", rank_);
  store("selection/pruned_for", pruned_for_);
  for (std::size_t kind = 0; kind < built_in_.size(); ++kind)
    store(std::string("selection/") + built_in_importances[kind], built_in_[kind]);
}

}  // namespace pansurv
