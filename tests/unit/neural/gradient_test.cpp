#include <numeric>

#include "neural/binary_objective.hpp"
#include "neural/cox_objective.hpp"
#include "neural/perceptron.hpp"
#include "survival/cox_oracle.hpp"

namespace pansurv {
namespace {

constexpr Index network_people = 90;
constexpr Index network_outcomes = 5;

/// Passes scores on to another objective, and keeps them.
class Eavesdropper : public Objective {
 public:
  explicit Eavesdropper(Objective& heard) : heard_(&heard) {}
  std::vector<float> initial_scores() const override { return {}; }
  void differentiate(Index person, Range outcomes, float* values) override {
    std::copy_n(values, outcomes.size(),
                &scores(uneven_share(network_people).begin + person, outcomes.begin));
    heard_->differentiate(person, outcomes, values);
  }
  double validation_loss(const PanelScorer& score) override { return heard_->validation_loss(score); }

  Matrix<double> scores = Matrix<double>::Zero(network_people, network_outcomes);

 private:
  Objective* heard_;
};

/// Compares a whole network's gradient, on one batch of everyone, with differences of an independent loss.
void check_network_gradient(LayerStyle style, Objective& objective,
                            const std::function<double(const Matrix<double>&)>& loss) {
  const Range mine = uneven_share(network_people);
  Batch batch{&world(), {}, {}, network_people};
  Perceptron network({3, {7, 18}, network_outcomes, style}, Element::fp32, network_people);
  std::mt19937 engine(5);
  const auto normal = [&] { return std::normal_distribution<float>()(engine); };
  for (Index i = 0; i < network_people; ++i) {
    const std::array row{normal(), normal(), normal()};
    if (i < mine.begin || i >= mine.end) continue;
    network.input().store(i - mine.begin, {0, 3}, row.data());
    batch.people.push_back(static_cast<int>(i - mine.begin));
    batch.keys.push_back(static_cast<std::uint32_t>(i * 7919));
  }
  // The output layer starts at zero, where no gradient would reach the layers below.
  WeightValues values = network.initial_weights(1, {});
  const WeightLayout::Block head = network.layout().blocks.back();
  for (Index unit = 0; unit < 18; ++unit) {
    for (Index k = 0; k < network_outcomes; ++k)
      values.matrices[head.offset + unit * head.columns + k] = 0.2F * normal();
  }

  WeightValues gradient(network.layout());
  const auto pass = [&] {
    Eavesdropper listener(objective);
    WorkingWeights weights(values, Element::fp32);
    network.differentiate(weights, batch, listener, gradient);
    world().sum(listener.scores.data(), listener.scores.size());
    return loss(listener.scores) / network_people;
  };
  // The Cox objective takes its hazards from the pass before.
  pass();
  objective.end_epoch();
  pass();
  WeightValues found = gradient;
  world().sum(found.matrices.data(), found.matrices.size());
  world().sum(found.biases);

  double largest = 0;
  const auto check = [&](float& weight, float derivative) {
    constexpr float step = 0x1p-13F;
    const float kept = weight;
    weight = kept + step;
    const double above = pass();
    weight = kept - step;
    EXPECT_NEAR(derivative, (above - pass()) / (2 * step), 5e-4);
    weight = kept;
    largest = std::max<double>(largest, std::abs(derivative));
  };
  Index first_bias = 0;
  for (const WeightLayout::Block& block : network.layout().blocks) {
    for (const Index j : {0, 2, 4}) {
      const Index place = block.offset + j / 2 * block.columns + j;
      check(values.matrices[place], found.matrices[place]);
      check(values.biases[first_bias + j], found.biases[first_bias + j]);
    }
    first_bias += block.columns;
  }
  EXPECT_GT(largest, 0.02);
}

DenseCohort network_cohort() {
  DenseCohort cohort(11, network_people, network_outcomes);
  cohort.weights.clear();
  cohort.strata.clear();
  // With events on every day, each day is a knot of the objective's grid, and its hazards are exactly
  // Breslow's.
  for (Index i = 0; i < network_people; ++i)
    cohort.everyone.age[i] = static_cast<double>(i % 2) / days_per_year;
  return cohort;
}

TEST(NetworkGradient, DeepSurvFollowsTheWholeCohortsPartialLikelihood) {
  const DenseCohort cohort = network_cohort();
  for (const TimeScale scale : {TimeScale::followup, TimeScale::age}) {
    for (const bool batch_norm : {false, true}) {
      const Timeline timeline(world(), cohort.part(uneven_share(network_people)), scale);
      CoxObjective objective(world(), timeline, timeline, Ties::breslow);
      check_network_gradient({Activation::silu, batch_norm, 0}, objective, [&](const Matrix<double>& scores) {
        long double total = 0;
        for (Index k = 0; k < network_outcomes; ++k)
          total += cohort.loss(
              k, [&](Index i) { return scores(i, k); }, scale, Ties::breslow);
        return static_cast<double>(total);
      });
    }
  }
}

TEST(NetworkGradient, FcnnFollowsMaskedCrossEntropyForEveryLayerStyle) {
  const DenseCohort cohort = network_cohort();
  const FollowUp follow_up = cohort.part(uneven_share(network_people));
  constexpr double horizon = 6;
  const auto loss = [&](const Matrix<double>& scores) {
    double total = 0;
    for (Index i = 0; i < network_people; ++i) {
      for (Index k = 0; k < network_outcomes; ++k) {
        const auto [days, event] = cohort.cell(i, k);
        const bool is_case = event && days <= horizon;
        if (is_case || days >= horizon) total += std::log1p(std::exp(is_case ? -scores(i, k) : scores(i, k)));
      }
    }
    return total;
  };
  using enum Activation;
  for (const Activation activation : {silu, relu, leaky_relu, elu, selu, tanh, identity}) {
    for (const LayerStyle style : {LayerStyle{activation, false, 0}, LayerStyle{activation, true, 0.3}}) {
      SCOPED_TRACE(testing::Message()
                   << "activation " << static_cast<int>(activation) << ", batch norm " << style.batch_norm);
      BinaryObjective objective(world(), follow_up, follow_up, LabelRule(horizon));
      check_network_gradient(style, objective, loss);
    }
  }
}

}  // namespace
}  // namespace pansurv
