#include "models/trajectory/piece_network.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"

namespace pansurv {
namespace {

constexpr int drawn_moments = 70, drawn_pieces = 3, drawn_outcomes = 19;

/// More rows than one block, with exceptions and a moment without any record.
MomentBatch drawn_batch(Random& random) {
  MomentBatch batch;
  batch.undated =
      Matrix<float>::NullaryExpr(drawn_moments, 2, [&] { return static_cast<float>(random.normal()); });
  PieceRows& rows = batch.followed;
  rows.classes = 2;
  for (int k = 0; k < drawn_outcomes; ++k) rows.class_of.push_back(k % 3 == 0 ? 1 : 0);
  for (int m = 0; m < drawn_moments; ++m) {
    for (int input = 0; input < 5 && m > 0; ++input) {
      if (random.uniform() < 0.4) batch.dated.values.push_back({input, static_cast<float>(random.uniform())});
    }
    batch.dated.end_row();
    for (int piece = 0; piece < drawn_pieces - m % 2; ++piece) {
      rows.rows.push_back({m, piece, 100});
      rows.exposures.insert(rows.exposures.end(), {0.05F, m % 4 == 0 ? 0 : 0.02F});
      rows.exceptions.push_back(
          {static_cast<int>(random.below(drawn_outcomes)), 0.01F, m % 3 == 0 ? 0 : 0.5F});
      rows.first_exception.push_back(static_cast<int>(rows.exceptions.size()));
    }
  }
  return batch;
}

/// By the stored form of the network, which shares no code with training.
double loss_by_stored_form(const PieceNetwork& network, const WeightValues& values,
                           const MomentBatch& batch) {
  HazardNetwork stored;
  stored.undated = {0, 1};
  network.copy_into(values, stored);
  Matrix<float> input(drawn_moments, stored.inputs()), factors;
  for (int m = 0; m < drawn_moments; ++m) stored.embed(batch.dated.of(m), &input(m, 0));
  input.rightCols(2) = batch.undated;
  stored.find_factors(input, factors);
  double loss = 0;
  for (Index r = 0; r < batch.followed.size(); ++r) {
    const auto [moment, piece, weight] = batch.followed.rows[r];
    const OwnExposure exception = batch.followed.exceptions[r];
    for (int k = 0; k < drawn_outcomes; ++k) {
      double log_hazard = stored.biases(piece, k);
      for (Index f = 0; f < stored.factors(); ++f)
        log_hazard += double{factors(moment, piece * stored.factors() + f)} * stored.loadings(f, k);
      loss += k == exception.outcome
                  ? exception.exposure * std::exp(log_hazard) - exception.events * log_hazard
                  : batch.followed.exposures[2 * r + Index{k % 3 == 0}] * std::exp(log_hazard);
    }
  }
  return loss;
}

TEST(PieceNetwork, HasTheGradientOfThePiecewiseExponentialLikelihood) {
  for (const std::vector<int>& hidden : {std::vector<int>(), std::vector{7}}) {
    Random random(1, Purpose::simulation, hidden.size());
    const MomentBatch moments = drawn_batch(random);
    WeightLayout layout;
    PieceNetwork network(
        layout, {{{0, 4}, {0, -1}, {1, 4}, {1, 18}, {}}, 2, 3, hidden, {}, 3, drawn_pieces, drawn_outcomes},
        Element::fp32, drawn_moments + 2);
    WeightValues values(layout), gradient(layout);
    for (const WeightLayout::Block& block : layout.blocks) {
      // As in training, the units that pad the hidden layer have no outgoing weights.
      const Index rows = !hidden.empty() && &block == &layout.blocks[2] ? hidden.front() : block.rows;
      for (Index cell = 0; cell < rows * block.columns; ++cell) {
        if (cell % block.columns < block.outputs)
          values.matrices[block.offset + cell] = static_cast<float>(0.3 * random.normal());
      }
    }
    WorkingWeights weights(values, Element::fp32);
    const Batch batch{nullptr, std::vector<int>(drawn_moments), std::vector<std::uint32_t>(drawn_moments),
                      drawn_moments};
    network.differentiate(weights, batch, moments, gradient);

    const auto check = [&](float& value, float slope) {
      constexpr float step = 0.01F;
      const float kept = value;
      value = kept + step;
      const double above = loss_by_stored_form(network, values, moments);
      value = kept - step;
      EXPECT_NEAR(slope, (above - loss_by_stored_form(network, values, moments)) / (2 * step),
                  0.005 + 0.003 * std::abs(slope));
      value = kept;
    };
    for (Index j = 0; j < layout.matrices; ++j) {
      if (values.matrices[j] != 0) check(values.matrices[j], gradient.matrices[j]);
    }
    for (Index j = 0; j < layout.biases; ++j) check(values.biases[j], gradient.biases[j]);
  }
}

}  // namespace
}  // namespace pansurv
