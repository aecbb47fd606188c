#include "neural/autoencoder.hpp"

#include <random>

#include "core/random.hpp"
#include "support.hpp"

namespace pansurv {
namespace {

constexpr Index coded_people = 12;
constexpr Index coded_latent = 3;
constexpr double coded_divergence = 0.3;

/// Terms in original units: a number and its mask, a genotype, a category of three levels, and an indicator.
Matrix<double> coded_originals() {
  std::mt19937 engine(3);
  Matrix<double> values(coded_people, 6);
  for (Index i = 0; i < coded_people; ++i) {
    const auto flag = [](bool holds) { return holds ? 1.0 : 0.0; };
    const double genotype = i == 5 ? 0.7 : static_cast<double>(engine() % 3);
    values.row(i) << std::normal_distribution<double>()(engine), flag(i % 4 == 0), genotype, flag(i % 3 == 1),
        flag(i % 3 == 2), flag(i % 2 == 0);
  }
  return values;
}

/// The mean loss, written out in double precision for one hidden layer of tanh.
double coded_loss(const WeightLayout& layout, const WeightValues& weights,
                  const std::vector<TermScale>& scales, double warmth) {
  const auto layer = [&](std::size_t number, const Eigen::ArrayXd& input) {
    const WeightLayout::Block& block = layout.blocks[number];
    Index first_bias = 0;
    for (std::size_t before = 0; before < number; ++before) first_bias += layout.blocks[before].columns;
    Eigen::ArrayXd sums(block.outputs);
    for (Index j = 0; j < block.outputs; ++j) {
      sums[j] = weights.biases[first_bias + j];
      for (Index i = 0; i < input.size(); ++i)
        sums[j] += input[i] * weights.matrices[block.offset + i * block.columns + j];
    }
    return sums;
  };
  const auto surprise = [](const std::vector<double>& logits, double level) {
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    return std::log(total) - logits[static_cast<std::size_t>(level)];
  };
  const Matrix<double> values = coded_originals();
  double loss = 0;
  for (Index i = 0; i < coded_people; ++i) {
    Eigen::ArrayXd input = values.row(i).transpose();
    for (Index t = 0; t < input.size(); ++t) input[t] -= scales[t].mean;
    const Eigen::ArrayXd codes = layer(1, layer(0, input).tanh());
    Eigen::ArrayXd latent = codes.head(coded_latent);
    const Eigen::ArrayXd variance = codes.tail(coded_latent).exp();
    loss += warmth * coded_divergence * (latent.square() + variance - variance.log() - 1).sum() / 2;
    Random random(i, Purpose::dropout, 0);
    for (Index l = 0; l < coded_latent; ++l) latent[l] += std::sqrt(variance[l]) * random.normal();
    const Eigen::ArrayXd out = layer(3, layer(2, latent).tanh());
    if (values(i, 1) == 0) loss += 2 * std::pow(out[0] - values(i, 0), 2);
    if (i != 5) loss += surprise({0, out[1], out[2]}, values(i, 2)) * 1.5 / 3;
    loss += (surprise({0, out[3], out[4]}, values(i, 3) + 2 * values(i, 4)) +
             surprise({0, out[5]}, values(i, 5))) *
            1.5 / 3;
  }
  return loss / coded_people;
}

TEST(Autoencoder, FollowsTheMaskedLossAndTheWarmingDivergence) {
  const std::vector<TermScale> scales{{0, 1},        {0.25, 0.5, 1}, {0.7, 0.8, 2},
                                      {0.3, 0.4, 1}, {0.3, 0.4, 1},  {0.5, 0.5, 1}};
  const Reconstruction reconstruction(
      scales,
      {{0, 1, 1, 0}, {2, 1, Feature::no_mask, 1}, {3, 2, Feature::no_mask, 1}, {5, 1, Feature::no_mask, 1}},
      {2, 1.5});
  const Range mine = uneven_share(coded_people);
  Matrix<double> terms = coded_originals().middleRows(mine.begin, mine.size());
  Batch batch{&world(), {}, {}, coded_people};
  for (Index i = 0; i < mine.size(); ++i) {
    for (Index t = 0; t < terms.cols(); ++t)
      terms(i, t) = (terms(i, t) - scales[t].mean) / scales[t].deviation;
    batch.people.push_back(static_cast<int>(i));
    batch.keys.push_back(static_cast<std::uint32_t>(mine.begin + i));
  }
  PackedTerms packed(scales, Element::fp32, mine.size());
  packed.store(0, terms);
  Autoencoder learner(world(), {6, {5}, 2 * coded_latent, {Activation::tanh}}, reconstruction,
                      {coded_divergence, 4}, packed, packed, Element::fp32, coded_people);
  WeightValues values = learner.initial_weights(1);
  std::ranges::fill(values.biases, 0);
  WorkingWeights weights(values, Element::fp32);
  WeightValues gradient(learner.layout());
  learner.differentiate(weights, batch, 1, gradient);
  world().sum(gradient.matrices.data(), gradient.matrices.size());
  world().sum(gradient.biases);

  const auto check = [&](float& weight, float derivative) {
    constexpr float step = 0x1p-10F;
    const float kept = std::exchange(weight, weight + step);
    const double above = coded_loss(learner.layout(), values, scales, 0.25);
    weight = kept - step;
    EXPECT_NEAR(derivative, (above - coded_loss(learner.layout(), values, scales, 0.25)) / (2 * step), 1e-4);
    weight = kept;
  };
  for (Index j = 0; j < gradient.matrices.size(); ++j) check(values.matrices[j], gradient.matrices[j]);
  for (std::size_t j = 0; j < values.biases.size(); ++j) check(values.biases[j], gradient.biases[j]);
  EXPECT_GT(gradient.matrices.head(6 * unit_padding).cwiseAbs().maxCoeff(), 0.02);
}

}  // namespace
}  // namespace pansurv
