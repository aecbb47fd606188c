#include "models/trajectory/piece_network.hpp"

#include "core/timing.hpp"

namespace pansurv {
namespace {

/// So many rows by all outcomes stay in the cache between a product, the loss and the products back.
constexpr Index rows_per_block = 128;

Operand padded_input(Element element, Index rows, Index columns) {
  // bf16 products take their inputs in pairs.
  return {element, rows, round_up(columns, 2)};
}

}  // namespace

double PieceArchitecture::weight_count() const {
  const Index kinds = RecordLayer::kinds_among(dated);
  double count = static_cast<double>(std::ssize(dated) + kinds) * embedding;
  auto width = static_cast<double>(embedding + kinds * factors + undated);
  for (const int units : hidden) count += std::exchange(width, units) * units;
  return count + (width * static_cast<double>(pieces) + static_cast<double>(outcomes)) * factors;
}

PieceNetwork::PieceNetwork(WeightLayout& layout, PieceArchitecture architecture, Element element,
                           Index moments)
    : shape_(std::move(architecture)),
      record_(layout, shape_.dated, shape_.embedding, shape_.factors, shape_.outcomes),
      input_(padded_input(element, moments, record_.width() + shape_.undated)),
      trunk_(layout, input_, record_.width() + shape_.undated, BlockRole::reads_features,
             layer_shapes(shape_.hidden, shape_.style)),
      steps_(layout, trunk_.output().columns(), shape_.pieces * shape_.factors, BlockRole::inner, element,
             moments),
      factors_(padded_input(element, rows_per_block, shape_.factors)),
      outputs_(layout, factors_.columns(), shape_.outcomes, BlockRole::inner, element, rows_per_block),
      input_values_(moments, record_.width()),
      input_gradient_(moments, input_.columns()),
      by_factors_(moments, steps_.width()),
      by_block_(rows_per_block, factors_.columns()),
      by_loadings_(outputs_.block().rows * outputs_.width()),
      row_(Vector<float>::Zero(outputs_.width())) {}

void PieceNetwork::initialise(std::uint64_t seed, std::span<const float> log_rates,
                              WeightValues& values) const {
  trunk_.initialise(seed, values);
  steps_.initialise(seed, trunk_.units(), 1, values);
  const WeightLayout::Block& block = steps_.block();
  Matrix<float>::Map(values.matrices.data() + block.offset, block.rows, block.columns)
      .rightCols(block.columns - shape_.factors)
      .setZero();
  std::ranges::copy(log_rates, values.biases.begin() + outputs_.first_bias());
}

std::span<const float> PieceNetwork::output_biases(const WeightValues& values) const {
  return std::span(values.biases).subspan(outputs_.first_bias(), shape_.outcomes);
}

void PieceNetwork::find_factors(WorkingWeights& weights, const MomentBatch& moments, const Batch* batch) {
  const Timed timed(Activity::layers);
  const Index count = moments.dated.rows(), width = record_.width();
  record_.forward(weights, outputs_.block(), moments.dated, input_values_);
  for (Index i = 0; i < count; ++i) {
    input_.store(i, {0, width}, &input_values_(i, 0));
    if (shape_.undated > 0) input_.store(i, {width, width + shape_.undated}, &moments.undated(i, 0));
  }
  steps_.forward(weights, trunk_.forward(weights, batch));
#pragma omp parallel for schedule(static)
  for (Index i = 0; i < count; ++i) {
    float* const sums = &steps_.sums()(i, 0);
    as_array(sums, steps_.outputs()) += as_array(&weights.biases[steps_.first_bias()], steps_.outputs());
    for (Index j = shape_.factors; j < steps_.outputs(); j += shape_.factors)
      as_array(sums + j, shape_.factors) += as_array(sums + j - shape_.factors, shape_.factors);
  }
}

void PieceNetwork::find_sums(const WorkingWeights& weights, const PieceRows& rows, Range block) {
  for (Index r = 0; r < block.size(); ++r) {
    const PieceRows::Row& row = rows.rows[block.begin + r];
    factors_.store(r, {0, shape_.factors}, &steps_.sums()(row.moment, row.piece * shape_.factors));
  }
  outputs_.forward(weights, factors_);
}

void PieceNetwork::differentiate_loss(const WorkingWeights& weights, const PieceRows& rows, Range block,
                                      float* of_biases) {
  const Timed timed(Activity::loss);
  const float* const biases = &weights.biases[outputs_.first_bias()];
  float* const slopes = row_.data();
  share_units(outputs_.width(), [&](Range units) {
    const Range outcomes{units.begin, std::min(units.end, shape_.outcomes)};
    for (Index r = 0; r < block.size() && units.size() > 0; ++r) {
      rows.spread(block.begin + r, outcomes, slopes);
      const float* const sums = &outputs_.sums()(r, 0);
      const float weight = rows.rows[block.begin + r].weight;
#pragma omp simd
      for (Index k = units.begin; k < units.end; ++k) {
        slopes[k] = tamed_events(expected_events(sums[k] + biases[k], slopes[k]), weight);
        of_biases[k] += slopes[k];
      }
      for (const OwnExposure& exception : rows.exceptions_of(block.begin + r)) {
        if (exception.outcome < outcomes.begin || exception.outcome >= outcomes.end) continue;
        slopes[exception.outcome] -= exception.events;
        of_biases[exception.outcome] -= exception.events;
      }
      outputs_.deltas().store(r, units, slopes + units.begin);
    }
  });
}

void PieceNetwork::differentiate(WorkingWeights& weights, const Batch& batch, const MomentBatch& moments,
                                 WeightValues& gradient) {
  const Timed timed(Activity::layers);
  find_factors(weights, moments, &batch);
  const PieceRows& rows = moments.followed;
  auto of_loadings = gradient.matrices.segment(outputs_.block().offset, by_loadings_.size());
  float* const of_biases = &gradient.biases[outputs_.first_bias()];
  std::fill_n(of_biases, outputs_.width(), 0.0F);
  by_loadings_.setZero();
  by_factors_.setZero();
  for_blocks(rows.size(), rows_per_block, [&](Range block) {
    find_sums(weights, rows, block);
    differentiate_loss(weights, rows, block, of_biases);
    outputs_.backward(weights, factors_, block.size(), gradient, by_block_.data());
    by_loadings_ += of_loadings;
    for (Index r = 0; r < block.size(); ++r) {
      const PieceRows::Row& row = rows.rows[block.begin + r];
      std::copy_n(&by_block_(r, 0), shape_.factors, &by_factors_(row.moment, row.piece * shape_.factors));
    }
  });
  of_loadings = by_loadings_;
  back_from_factors(weights, batch, gradient);
  record_.backward(outputs_.block(), moments.dated, input_gradient_, gradient);
}

void PieceNetwork::back_from_factors(const WorkingWeights& weights, const Batch& batch,
                                     WeightValues& gradient) {
  auto of_biases = as_array(&gradient.biases[steps_.first_bias()], steps_.width());
  of_biases.setZero();
  for (Index i = 0; i < batch.rows(); ++i) {
    float* const deltas = &by_factors_(i, 0);
    for (Index j = steps_.outputs() - shape_.factors; j > 0; j -= shape_.factors)
      as_array(deltas + j - shape_.factors, shape_.factors) += as_array(deltas + j, shape_.factors);
    of_biases += as_array(deltas, steps_.width());
    steps_.deltas().store(i, {0, steps_.width()}, deltas);
  }
  steps_.backward(weights, trunk_.output(), batch.rows(), gradient,
                  trunk_.output_gradient(input_gradient_.data()));
  trunk_.backward(weights, batch, gradient, input_gradient_.data());
}

void PieceNetwork::predict(WorkingWeights& weights, const MomentBatch& moments,
                           const std::function<void(Index, const float*)>& visit) {
  find_factors(weights, moments, nullptr);
  for_blocks(moments.followed.size(), rows_per_block, [&](Range block) {
    find_sums(weights, moments.followed, block);
    for (Index r = 0; r < block.size(); ++r) visit(block.begin + r, &outputs_.sums()(r, 0));
  });
}

void PieceNetwork::copy_into(const WeightValues& values, HazardNetwork& network) const {
  const WorkingWeights weights(values, Element::fp32);
  network.embeddings = record_.plain(values, outputs_.block());
  network.layers = trunk_.plain(weights);
  PlainLayer& pieces = network.layers.emplace_back(steps_.plain(weights, trunk_.units()));
  for (Index j = shape_.factors; j < steps_.outputs(); ++j) {
    pieces.weights.col(j) += pieces.weights.col(j - shape_.factors);
    pieces.biases[j] += pieces.biases[j - shape_.factors];
  }
  const PlainLayer outputs = outputs_.plain(weights, shape_.factors);
  network.loadings = outputs.weights;
  network.biases = outputs.biases.transpose().replicate(shape_.pieces, 1);
}

}  // namespace pansurv
