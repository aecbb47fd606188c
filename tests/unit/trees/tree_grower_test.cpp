#include "trees/tree_grower.hpp"

#include "support.hpp"
#include "trees/forest.hpp"

namespace pansurv {
namespace {

/// A number with gaps, a number that is mostly 0, a category of 5 levels with gaps, and a plain number.
struct TreePeople {
  static constexpr int category = 2;

  TreePeople(Index count, std::uint64_t seed) : values(count, 4) {
    Random random(seed, Purpose::simulation, 0);
    const auto gap_or = [&](Index value) {
      return random.uniform() < 0.2 ? not_a_number : static_cast<double>(value);
    };
    for (Index i = 0; i < count; ++i) {
      values(i, 0) = gap_or(random.below(9));
      values(i, 1) = random.uniform() < 0.9 ? 0 : static_cast<double>(random.below(5) - 1);
      values(i, category) = gap_or(random.below(5));
      values(i, 3) = static_cast<double>(random.below(20));
      const double effect =
          (values(i, 0) > 4 ? 0.3 : 0) + 0.3 * values(i, 1) + (values(i, category) == 1 ? 0.4 : 0);
      slopes.push_back(static_cast<float>(0.1 * (effect - 0.2 + random.normal())));
      curvatures.push_back(static_cast<float>(0.02 + 0.05 * random.uniform()));
    }
  }

  Binning binning() const {
    std::vector<FeatureBins> bins;
    for (int j = 0; j < values.cols(); ++j) {
      const std::vector<float> column(values.col(j).begin(), values.col(j).end());
      bins.push_back(j == category ? FeatureBins::of_category(column, 5)
                                   : FeatureBins::of_number(column, 32));
    }
    return Binning(std::move(bins));
  }
  BinnedPeople binned(const Binning& bins, Range some) const {
    BinnedPeople people(bins, some.size());
    people.append(values.middleRows(some.begin, some.size()), places_in({0, values.cols()}));
    return people;
  }
  ScoreDerivatives derivatives(Range some) const {
    return {slopes.data() + some.begin, curvatures.data() + some.begin};
  }
  Derivatives sum_of(const std::vector<Index>& people) const {
    Derivatives sum;
    for (const Index i : people) sum.slope += slopes[i], sum.curvature += curvatures[i];
    return sum;
  }

  Matrix<double> values;
  std::vector<float> slopes, curvatures;
};

/// Tries every threshold and every set of levels, with the gaps on either side, and writes the Newton steps.
void grow_by_brute_force(const TreePeople& all, const std::vector<Index>& people, int depth,
                         std::vector<double>& steps) {
  const auto fall_in = [&](const std::vector<Index>& some) {
    const Derivatives sum = all.sum_of(some);
    return some.empty() ? 0 : sum.slope * sum.slope / sum.curvature;
  };
  BySample<std::vector<Index>> best;
  double best_fall = fall_in(people) + 1e-6;
  for (int j = 0; j < all.values.cols() && depth > 0; ++j) {
    for (int way = 0; way < 64; ++way) {
      BySample<std::vector<Index>> sides;
      for (const Index i : people) {
        const double value = all.values(i, j);
        if (std::isnan(value)) {
          sides[way % 2].push_back(i);
        } else {
          const int cut = way / 2;
          sides[j == TreePeople::category ? cut >> static_cast<int>(value) & 1
                                          : static_cast<int>(value > cut - 2)]
              .push_back(i);
        }
      }
      if (const double fall = fall_in(sides[0]) + fall_in(sides[1]); fall > best_fall)
        best_fall = fall, best = sides;
    }
  }
  const Derivatives sum = all.sum_of(people);
  for (const Index i : people) steps[i] = -sum.slope / sum.curvature;
  for (const std::vector<Index>& side : best) {
    if (!side.empty()) grow_by_brute_force(all, side, depth - 1, steps);
  }
}

TEST(TreeGrower, FindsTheBestOfAllSplitsAndSendsEveryoneToTheirLeaf) {
  constexpr Index count = 320;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const TreePeople all(count, seed);
    std::vector<double> expected(count);
    grow_by_brute_force(all, places_in({0, count}), 3, expected);

    const Binning binning = all.binning();
    EXPECT_EQ(binning.sparse, std::vector{1});
    const Range mine = uneven_share(count);
    const BinnedPeople people = all.binned(binning, mine);
    TreeGrower grower(world(), people, {.min_child_weight = 1e-3, .ridge = 0});
    Random random(seed, Purpose::batches, 0);
    const GrownTree grown = grower.grow(all.derivatives(mine), binning.all, random);
    const GrownTree tree = grown_trees_in(archive_of_grown({&grown, 1})).front();
    std::vector<Leaf> leaves(mine.size());
    tree.find_leaves(people, leaves);
    for (Index i = 0; i < mine.size(); ++i)
      EXPECT_NEAR(tree.values[leaves[i]], expected[mine.begin + i], 1e-4);

    const TreeEnsemble stored = ensembles_in(archive_of({ensemble_of({&tree, 1}, binning)})).front();
    std::vector<float> sums(count);
    stored.add_predictions(all.values.cast<float>().transpose(), sums.data());
    for (Index i = 0; i < count; ++i) EXPECT_NEAR(sums[i], expected[i], 1e-4);
  }
}

TEST(TreeGrower, ASampledForestIsTheSameOnAnyRanks) {
  constexpr Index count = 6400;
  const TreePeople all(count, 1);
  const Binning binning = all.binning();
  const auto forest_on = [&](const Communicator& comm, Range mine) {
    const BinnedPeople people = all.binned(binning, mine);
    TreeGrower grower(comm, people, {.depth = 8, .ridge = 0, .subsample = 0.7, .features_per_split = 2});
    return grow_forest(grower, binning, all.derivatives(mine), 3, Random(0, Purpose::batches, 0));
  };
  const TreeEnsemble forest = forest_on(world(), uneven_share(count));
  EXPECT_EQ(archive_of({forest}).fingerprint().value(),
            archive_of({forest_on(Communicator::self(), {0, count})}).fingerprint().value());

  // Trees of this size are scored in another way than small ones.
  EXPECT_GT(forest.nodes_of(0).size(), 127);
  const Matrix<float> values = all.values.cast<float>();
  std::vector<float> sums(count);
  forest.add_predictions(values.transpose(), sums.data());
  for (Index i = 0; i < count; ++i) EXPECT_EQ(sums[i], forest.predict(&values(i, 0)));
}

}  // namespace
}  // namespace pansurv
