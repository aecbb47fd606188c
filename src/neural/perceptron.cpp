#include "neural/perceptron.hpp"

#include "core/timing.hpp"

namespace pansurv {

Archive Architecture::archive() const {
  Archive stored;
  stored.put_scalar("features", features);
  stored.put("hidden", hidden);
  stored.put_scalar("outcomes", outcomes);
  stored.put_scalar("activation", static_cast<int>(style.activation));
  stored.put_scalar("batch_norm", style.batch_norm ? 1 : 0);
  return stored;
}

Architecture Architecture::from(const Archive& stored) {
  return {
      stored.scalar<Index>("features"),
      stored.get<int>("hidden"),
      stored.scalar<Index>("outcomes"),
      {static_cast<Activation>(stored.scalar<int>("activation")), stored.scalar<int>("batch_norm") != 0, 0}};
}

std::vector<HiddenLayer> Perceptron::hidden_layers(const Architecture& architecture, Element element,
                                                   Index rows, WeightLayout& layout) {
  std::vector<HiddenLayer> layers;
  for (const int units : architecture.hidden) {
    const bool first = layers.empty();
    const Index inputs = first ? architecture.input_width() : layers.back().output().columns();
    layers.emplace_back(layout, inputs, units, first, architecture.style, element, rows);
  }
  return layers;
}

Perceptron::Perceptron(const Architecture& architecture, Element element, Index rows)
    : features_(architecture.features),
      input_(element, rows, architecture.input_width()),
      hidden_(hidden_layers(architecture, element, rows, layout_)),
      head_(layout_, input_of(hidden_.size()).columns(), architecture.outcomes, hidden_.empty(), element,
            rows) {}

WeightValues Perceptron::initial_weights(std::uint64_t seed, const std::vector<float>& initial_scores) const {
  WeightValues values(layout_);
  for (std::size_t layer = 0; layer < hidden_.size(); ++layer) {
    Random random(seed, Purpose::initial_weights, layer);
    hidden_[layer].initialise(random, layer == 0 ? features_ : hidden_[layer - 1].units(), values);
  }
  std::ranges::copy(initial_scores, values.biases.begin() + head_.first_bias());
  return values;
}

const Operand& Perceptron::forward(WorkingWeights& weights, const Batch* batch) {
  const Timed timed(Activity::layers);
  for (std::size_t layer = 0; layer < hidden_.size(); ++layer)
    hidden_[layer].forward(weights, input_of(layer), batch);
  return input_of(hidden_.size());
}

void Perceptron::differentiate(WorkingWeights& weights, const Batch& batch, Objective& objective,
                               WeightValues& gradient) {
  head_.forward(weights, forward(weights, &batch));
  {
    const Timed timed(Activity::loss);
    const float share = 1.0F / static_cast<float>(batch.size);
    share_units(head_.width(), [&](Range units) {
      const Range outcomes{units.begin, std::min(units.end, head_.outputs())};
      if (outcomes.size() <= 0) return;
      const auto biases = as_array(weights.biases.data() + head_.first_bias() + units.begin, units.size());
      auto bias_gradient = as_array(gradient.biases.data() + head_.first_bias() + units.begin, units.size());
      bias_gradient.setZero();
      for (Index i = 0; i < batch.rows(); ++i) {
        auto scores = as_array(&head_.sums()(i, units.begin), units.size());
        scores += biases;
        objective.differentiate(batch.people[i], outcomes, scores.data());
        scores *= share;
        bias_gradient += scores;
        head_.deltas().store(i, units, scores.data());
      }
    });
  }
  const Timed timed(Activity::layers);
  head_.backward(weights, input_of(hidden_.size()), batch.rows(), gradient,
                 input_gradient_of(hidden_.size()));
  for (std::size_t layer = hidden_.size(); layer-- > 0;) {
    hidden_[layer].backward(weights, input_of(layer), batch, gradient, input_gradient_of(layer));
  }
}

const Matrix<float>& Perceptron::score(WorkingWeights& weights) {
  head_.forward(weights, represent(weights));
  head_.sums().rowwise() += Eigen::RowVectorXf::Map(&weights.biases[head_.first_bias()], head_.width());
  return head_.sums();
}

void Perceptron::score(const WeightValues& weights, const Operand& representations,
                       std::span<const Index> outcomes, float* scores, Index width) const {
  const WeightLayout::Block& block = head_.block();
  Operand columns(representations.element(), block.rows, width);
  Eigen::ArrayXf row = Eigen::ArrayXf::Zero(width);
  const auto pick = [&](const float* all) {
    for (Index lane = 0; lane < std::ssize(outcomes); ++lane) row[lane] = all[outcomes[lane]];
  };
  for (Index i = 0; i < block.rows; ++i) {
    pick(weights.matrices.data() + block.offset + i * block.columns);
    columns.store(i, {0, width}, row.data());
  }
  pick(weights.biases.data() + head_.first_bias());
  for_blocks(representations.rows(), 512, [&](Range rows) {
    multiply(representations.factor(rows), columns.factor(), scores + rows.begin * width);
    for (Index i = rows.begin; i < rows.end; ++i) as_array(scores + i * width, width) += row;
  });
}

}  // namespace pansurv
