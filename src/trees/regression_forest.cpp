#include "trees/regression_forest.hpp"

#include "trees/forest.hpp"

namespace pansurv {
namespace {

Binning binning_of_columns(const Matrix<double>& values) {
  std::vector<FeatureBins> bins;
  for (Index c = 0; c < values.cols(); ++c) {
    std::vector<float> sample(std::min<Index>(values.rows(), 2048));
    for (Index n = 0; n < std::ssize(sample); ++n)
      sample[n] = as_tree_value(values(n * values.rows() / std::ssize(sample), c));
    bins.push_back(FeatureBins::of_number(std::move(sample), 32));
  }
  return Binning(std::move(bins));
}

}  // namespace

struct RegressionForests::Binned {
  Binned(const Matrix<double>& values, GrowthSettings settings)
      : binning(binning_of_columns(values)),
        people(binning, values.rows()),
        grower(Communicator::self(), people, settings) {
    people.append(values, places_in({0, values.cols()}));
  }

  Binning binning;
  BinnedPeople people;
  TreeGrower grower;
};

RegressionForests::RegressionForests(const Matrix<double>& predictors, int depth, int leaf) {
  // A third of the predictors at each node, as is usual, but few are too few to leave any out.
  const Index tried = std::max<Index>(5, predictors.cols() / 3);
  binned_ = std::make_unique<Binned>(predictors, GrowthSettings{.depth = depth,
                                                                .min_child_weight = static_cast<double>(leaf),
                                                                .ridge = 0,
                                                                .subsample = 0.632,
                                                                .features_per_split = tried,
                                                                .sample_use = SampleUse::none});
}

RegressionForests::~RegressionForests() = default;

TreeEnsemble RegressionForests::grow(const Vector<double>& targets, int trees, Random random) {
  // These are the derivatives of half the squared error of the standardised targets.
  const double mean = targets.mean();
  const double deviation = std::max(1e-30, std::sqrt((targets.array() - mean).square().mean()));
  const Eigen::ArrayXf slopes = ((mean - targets.array()) / deviation).cast<float>();
  const Eigen::ArrayXf curvatures = Eigen::ArrayXf::Ones(slopes.size());
  return grow_forest(binned_->grower, binned_->binning, {slopes.data(), curvatures.data()}, trees, random,
                     static_cast<float>(mean), static_cast<float>(deviation));
}

}  // namespace pansurv
