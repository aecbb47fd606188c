#include "trees/tree_shap.hpp"

#include <bit>

#include "core/random.hpp"
#include "support.hpp"
#include "trees/forest_shapley.hpp"

namespace pansurv {
namespace {

constexpr int shap_features = 5;

/// Features repeat along a path, the last is a category, and the one before it has zeros that count as gaps.
TreeEnsemble random_trees(Random& random) {
  constexpr int plain = TreeEnsemble::plain;
  constexpr std::array rules{plain, plain, plain, TreeEnsemble::zero_is_missing, 0};
  std::vector<TreeEnsemble::Node> nodes;
  for (const int most_splits : {0, 3, 7, 30}) {
    int splits = 0;
    for (int n = 0; n <= 2 * splits; ++n) {
      if (splits == most_splits || random.uniform() < 0.1) {
        nodes.push_back({-1, static_cast<float>(random.normal()), 0, 0});
        continue;
      }
      const int below = 2 * splits++ + 1 - n;
      const auto feature = static_cast<int>(random.below(shap_features));
      nodes.push_back({feature, static_cast<float>(1 + random.below(3)), below,
                       below + static_cast<int>(random.below(2)), rules[feature]});
    }
  }
  return TreeEnsemble(nodes, {2, 0, 2});
}

/// By the definition, over all coalitions.
std::vector<double> shapley_values(const TreeEnsemble& trees, const float* person, const float* reference,
                                   double (*link)(double) = nullptr) {
  const auto worth = [&](unsigned coalition) {
    std::array<float, shap_features> mixed{};
    for (int j = 0; j < shap_features; ++j) mixed[j] = (coalition >> j & 1) != 0 ? person[j] : reference[j];
    const double sum = trees.predict(mixed.data());
    return link != nullptr ? link(sum) : sum;
  };
  std::vector<double> values(shap_features);
  for (unsigned coalition = 0; coalition < 1U << shap_features; ++coalition) {
    const int size = std::popcount(coalition);
    for (int j = 0; j < shap_features; ++j) {
      if ((coalition >> j & 1) != 0) continue;
      values[j] += (worth(coalition | 1U << j) - worth(coalition)) * std::tgamma(size + 1) *
                   std::tgamma(shap_features - size) / std::tgamma(shap_features + 1);
    }
  }
  return values;
}

TEST(TreeShap, GivesTheShapleyValuesOfRandomTreesWithValuesOnThresholdsAndMissing) {
  constexpr Index references = 70;
  constexpr Index people = 8;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed, Purpose::attribution, 0);
    const TreeEnsemble trees = random_trees(random);
    std::vector<float> rows((references + people) * shap_features);
    for (float& value : rows)
      value =
          static_cast<float>(random.uniform() < 0.15 ? not_a_number : static_cast<double>(random.below(4)));
    const auto row = [&](Index i) { return &rows[i * shap_features]; };
    const TreeShap shap(trees, rows.data(), references, shap_features);
    const Index width = std::ssize(shap.features());
    std::vector<float> found(people * width);
    shap.attribute(row(references), people, shap_features, found.data());
    double mean_of_references = 0;
    for (Index r = 0; r < references; ++r) mean_of_references += trees.predict(row(r)) / double{references};

    for (Index i = 0; i < people; ++i) {
      std::vector<std::vector<double>> each;
      for (Index r = 0; r < references; ++r)
        each.push_back(shapley_values(trees, row(references + i), row(r)));
      std::vector<float> of_two(width);
      shap.add(row(references + i), std::vector<Index>{3, 66}, of_two.data());
      double sum = mean_of_references;
      for (Index f = 0; f < width; ++f) {
        const int j = shap.features()[f];
        double mean = 0;
        for (const std::vector<double>& values : each) mean += values[j] / references;
        EXPECT_NEAR(found[i * width + f], mean, 1e-5);
        EXPECT_NEAR(of_two[f], (each[3][j] + each[66][j]) / 2, 1e-5);
        sum += found[i * width + f];
      }
      EXPECT_NEAR(sum, trees.predict(row(references + i)), 1e-5);
    }
  }
}

TEST(ForestShapley, ComesNearTheShapleyValuesThroughALinkAndAddsUpExactly) {
  constexpr Index references = 500;
  const auto link = +[](double sum) { return std::log1p(std::exp(sum)); };
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Random random(seed, Purpose::attribution, 0);
    const TreeEnsemble trees = random_trees(random);
    Matrix<float> rows(references + 1, shap_features);
    for (float& value : rows.reshaped())
      value =
          static_cast<float>(random.uniform() < 0.15 ? not_a_number : static_cast<double>(random.below(4)));
    const float* person = &rows(references, 0);
    Eigen::ArrayXd exact = Eigen::ArrayXd::Zero(shap_features);
    for (Index r = 0; r < references; ++r)
      exact += as_array(shapley_values(trees, person, &rows(r, 0), link).data(), shap_features) / references;

    const ForestShapley shapley({TreeEnsemble(), trees}, link, rows.topRows(references));
    Eigen::ArrayXf found = Eigen::ArrayXf::Zero(shap_features);
    shapley.add(1, {person, shap_features}, places_in({0, references}), found.data(), 1);
    EXPECT_LT((found.cast<double>() - exact).abs().maxCoeff(), 0.03);
    EXPECT_NEAR(found.sum(), exact.sum(), 1e-5);
    found.setZero();
    shapley.add(1, {person, shap_features}, std::vector<Index>{70}, found.data(), 1);
    EXPECT_NEAR(found.sum(), link(trees.predict(person)) - link(trees.predict(&rows(70, 0))), 1e-5);
  }
}

}  // namespace
}  // namespace pansurv
