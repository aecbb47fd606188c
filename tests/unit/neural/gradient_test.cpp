#include <numeric>

#include "neural/binary_objective.hpp"
#include "neural/cox_objective.hpp"
#include "neural/network.hpp"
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
void check_network_gradient(const Architecture& architecture, Objective& objective,
                            const std::function<double(const Matrix<double>&)>& loss) {
  const Range mine = uneven_share(network_people);
  Batch batch{&world(), {}, {}, network_people};
  WeightLayout layout;
  const std::unique_ptr<Network> network = Network::make(layout, architecture, Element::fp32, network_people);
  std::mt19937 engine(5);
  const auto normal = [&] { return std::normal_distribution<float>()(engine); };
  for (Index i = 0; i < network_people; ++i) {
    const std::array row{normal(), normal(), normal()};
    if (i < mine.begin || i >= mine.end) continue;
    network->input().store(i - mine.begin, {0, 3}, row.data());
    batch.people.push_back(static_cast<int>(i - mine.begin));
    batch.keys.push_back(static_cast<std::uint32_t>(i * 7919));
  }
  // From an output layer of zeros, no gradient would reach the layers below.
  OutputStart start{std::vector<float>(network_outcomes),
                    Matrix<float>(network_outcomes, architecture.embedding), 0.7};
  std::generate_n(start.embeddings.data(), start.embeddings.size(), normal);
  WeightValues values(layout);
  network->initialise(1, start, values);

  WeightValues gradient(layout);
  const auto pass = [&] {
    Eavesdropper listener(objective);
    WorkingWeights weights(values, Element::fp32);
    network->differentiate(weights, batch, listener, gradient);
    world().sum(listener.scores.data(), listener.scores.size());
    return loss(listener.scores) / network_people;
  };
  // The Cox objective takes its hazards from the pass before.
  pass();
  objective.end_epoch();
  const double middle = pass();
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
    const double below = pass();
    // A rectifier's kink can lie within the step, but then on one side only.
    const Eigen::Array3d slopes((above - below) / 2, above - middle, middle - below);
    // Scores in fp32 blur the loss by about 1e-7.
    EXPECT_LT((slopes / step - derivative).abs().minCoeff(), 2e-7 / step + 1e-3 * std::abs(derivative))
        << derivative;
    weight = kept;
    largest = std::max<double>(largest, std::abs(derivative));
  };
  Index first_bias = 0;
  for (const WeightLayout::Block& block : layout.blocks) {
    for (const Index j : {0, 2, 4}) {
      const Index output = j % block.outputs;
      const Index place = block.offset + (j == 4 ? block.rows - 2 : j / 2) * block.columns + output;
      if (block.role != BlockRole::fixed) check(values.matrices[place], found.matrices[place]);
      check(values.biases[first_bias + output], found.biases[first_bias + output]);
    }
    Index steepest = 0;
    found.matrices.segment(block.offset, block.rows * block.columns).cwiseAbs().maxCoeff(&steepest);
    if (block.role != BlockRole::fixed)
      check(values.matrices[block.offset + steepest], found.matrices[block.offset + steepest]);
    first_bias += block.columns;
  }
  EXPECT_GT(largest, 0.02);
}

Architecture plain_network(LayerStyle style) { return {3, {7, 18}, network_outcomes, style}; }

/// With factors, with embeddings, with branches and heads, and with branches alone.
std::vector<Architecture> every_network(LayerStyle style) {
  std::vector<Architecture> all(5, plain_network(style));
  all[1].factors = 6;
  all[2].embedding = 9;
  all[2].embedding_activation = Activation::tanh;
  all[3].branch = {5, 4};
  all[3].head = {6};
  all[3].branch_dropout = all[3].head_dropout = 0.2;
  all[4].hidden.clear();
  all[4].branch = {5};
  return all;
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
      const auto loss = [&](const Matrix<double>& scores) {
        long double total = 0;
        for (Index k = 0; k < network_outcomes; ++k)
          total += cohort.loss(
              k, [&](Index i) { return scores(i, k); }, scale, Ties::breslow);
        return static_cast<double>(total);
      };
      for (const Architecture& architecture : every_network({Activation::silu, batch_norm, 0})) {
        if (architecture.is_branched() && (batch_norm || scale == TimeScale::followup)) continue;
        CoxObjective objective(world(), timeline, timeline, Ties::breslow);
        check_network_gradient(architecture, objective, loss);
      }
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
      check_network_gradient(plain_network(style), objective, loss);
    }
  }
}

TEST(NetworkGradient, ClassAndTaskWeightsFollowCardiOmicScoresLoss) {
  const DenseCohort cohort = network_cohort();
  const FollowUp follow_up = cohort.part(uneven_share(network_people));
  Eigen::ArrayXd cases = Eigen::ArrayXd::Zero(network_outcomes);
  Eigen::ArrayXd controls = cases;
  const auto for_labels = [&](const auto& visit) {
    for (Index i = 0; i < network_people; ++i) {
      for (Index k = 0; k < network_outcomes; ++k) {
        const auto [days, event] = cohort.cell(i, k);
        if (days >= 6 || event) visit(i, k, event && days <= 6);
      }
    }
  };
  for_labels([&](Index, Index k, bool is_case) { ++(is_case ? cases : controls)[k]; });
  const Eigen::ArrayXd rarity = (cases > 0).select(cases.inverse(), 0.0);
  const auto loss = [&](const Matrix<double>& scores) {
    double total = 0;
    for_labels([&](Index i, Index k, bool is_case) {
      total += rarity[k] / rarity.mean() * (is_case ? controls[k] / cases[k] : 1) *
               std::log1p(std::exp(is_case ? -scores(i, k) : scores(i, k)));
    });
    return total;
  };
  BinaryObjective objective(world(), follow_up, follow_up, LabelRule(6), {true, true});
  for (const Architecture& architecture : every_network({Activation::elu, true, 0.1}))
    check_network_gradient(architecture, objective, loss);
}

}  // namespace
}  // namespace pansurv
