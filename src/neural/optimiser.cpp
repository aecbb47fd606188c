#include "neural/optimiser.hpp"

#include <cmath>

#include "core/timing.hpp"

namespace pansurv {
namespace {

constexpr float momentum_decay = 0.9F;
constexpr float second_moment_decay = 0.999F;

}  // namespace

Optimiser::Optimiser(Communicator comm, const WeightLayout& layout, const WeightValues& start,
                     Element element, OptimiserSettings settings, Index steps_per_epoch)
    : comm_(std::move(comm)),
      settings_(settings),
      steps_per_epoch_(static_cast<double>(steps_per_epoch)),
      weights_(start, element) {
  share_out(layout);
  matrix_state_.setZero(parts, mine_.size());
  bias_state_.setZero(parts, layout.biases);
  for (const Part part : {value, average}) {
    matrix_state_.row(part) = start.matrices.segment(mine_.begin, mine_.size());
    bias_state_.row(part) = Vector<float>::Map(start.biases.data(), layout.biases);
  }
  arrived_.resize(comm_.size(), mine_.size());
}

/// Slices are whole rows of the matrices, so that one rank has all of a feature's weights.
void Optimiser::share_out(const WeightLayout& layout) {
  slices_.assign(comm_.size() + 1, 0);
  std::vector<Stretch> rows;
  for (const WeightLayout::Block& block : layout.blocks) {
    // By chance alone, an epoch's mean gradient for each weight is 1 / sqrt(steps) of a batch's, which is
    // Adam's unit. With few steps that unit is no longer mostly noise.
    const double chance = std::sqrt(static_cast<double>(block.outputs) / std::max(16.0, steps_per_epoch_));
    const auto shrinkage =
        static_cast<float>(block.role == BlockRole::reads_features ? settings_.shrinkage * chance : 0);
    for (Index i = 0; i < block.rows; ++i) {
      const Index begin = block.offset + i * block.columns;
      const Index owner = begin * comm_.size() / layout.matrices;
      std::fill(slices_.begin() + owner + 1, slices_.end(), begin + block.columns);
      if (owner == comm_.rank() && block.role != BlockRole::fixed)
        rows.push_back({{begin, begin + block.outputs}, shrinkage});
    }
  }
  mine_ = {slices_[comm_.rank()], slices_[comm_.rank() + 1]};
  for (const Stretch& row : rows) {
    stretches_.push_back({{row.values.begin - mine_.begin, row.values.end - mine_.begin}, row.shrinkage});
  }
}

void Optimiser::update(Matrix<float>& state, Range range, const float* gradient, StepSizes sizes,
                       float shrinkage) {
  constexpr float least_moment = 1e-16F;
  const auto of = [&](Part part) {
    return as_array(state.data() + part * state.cols() + range.begin, range.size());
  };
  const auto slope = as_array(gradient + range.begin, range.size());
  of(momentum) = momentum_decay * of(momentum) + (1 - momentum_decay) * slope;
  if (sizes.by_row) {
    float& moment = state(second_moment, range.begin);
    moment = second_moment_decay * moment + (1 - second_moment_decay) * slope.square().mean();
    of(value) = sizes.decay * of(value) -
                sizes.rate / std::sqrt(sizes.correction * moment + least_moment) * of(momentum);
  } else {
    of(second_moment) = second_moment_decay * of(second_moment) + (1 - second_moment_decay) * slope.square();
    of(value) = sizes.decay * of(value) -
                sizes.rate * of(momentum) * (sizes.correction * of(second_moment) + least_moment).rsqrt();
  }
  if (shrinkage > 0) {
    // The penalty grows as a logarithm, so that it spares the features that have proved themselves.
    constexpr float half_penalty_norm = 2.5F;
    const float norm = of(value).matrix().norm();
    const float cut = shrinkage / (1 + norm / half_penalty_norm);
    of(value) *= norm > cut ? 1 - cut / norm : 0;
  }
  if (sizes.averaging > 0) of(average) += sizes.averaging * (of(value) - of(average));
}

void Optimiser::step(WeightValues& gradient) {
  const Timed timed(Activity::optimiser);
  const auto steps = static_cast<double>(++steps_);
  // Until the run is long enough for the full span, the average covers its last part, not the random start.
  const double span = std::clamp(steps / 4, 1.0, std::max(1.0, settings_.average_epochs * steps_per_epoch_));
  const StepSizes sizes{static_cast<float>(settings_.learning_rate / (1 - std::pow(momentum_decay, steps))),
                        static_cast<float>(1 / (1 - std::pow(second_moment_decay, steps))),
                        static_cast<float>(1 - settings_.learning_rate * settings_.weight_decay),
                        static_cast<float>(averages() ? 1 / span : 0), settings_.steps_by_row};

  comm_.sum(gradient.biases);
  update(bias_state_, {0, bias_state_.cols()}, gradient.biases.data(),
         {sizes.rate, sizes.correction, 1, sizes.averaging, false}, 0);
  std::copy_n(&bias_state_(value, 0), bias_state_.cols(), weights_.biases.begin());

  comm_.trade_slices(gradient.matrices.data(), slices_, arrived_.data());
  float* sum = gradient.matrices.data() + mine_.begin;
#pragma omp parallel for schedule(static)
  for (const Stretch& stretch : stretches_) {
    const Range range = stretch.values;
    for (int rank = 0; rank < comm_.size(); ++rank) {
      if (rank != comm_.rank())
        as_array(sum + range.begin, range.size()) += as_array(&arrived_(rank, range.begin), range.size());
    }
    update(matrix_state_, range, sum, sizes, static_cast<float>(settings_.learning_rate) * stretch.shrinkage);
    weights_.matrices.store(0, {mine_.begin + range.begin, mine_.begin + range.end},
                            &matrix_state_(value, range.begin));
  }
  comm_.gather_in_place(weights_.matrices.at(0), weights_.matrices.element_size(), slices_);
}

Vector<float> Optimiser::whole(Part part) const {
  Vector<float> values(slices_.back());
  values.segment(mine_.begin, mine_.size()) = matrix_state_.row(part);
  comm_.gather_in_place(values.data(), sizeof(float), slices_);
  return values;
}

WeightValues Optimiser::averaged() const {
  WeightValues values;
  const Part part = averages() ? average : value;
  values.matrices = whole(part);
  values.biases.assign(bias_state_.row(part).begin(), bias_state_.row(part).end());
  values.statistics = weights_.statistics;
  return values;
}

Archive Optimiser::state() const {
  Matrix<float> matrices(Index{parts}, slices_.back());
  for (const Part part : {value, momentum, second_moment, average}) matrices.row(part) = whole(part);
  Archive state;
  state.put_matrix("matrices", matrices);
  state.put_matrix("biases", bias_state_);
  state.put("statistics", weights_.statistics);
  state.put_scalar("steps", steps_);
  return state;
}

void Optimiser::restore(const Archive& state) {
  const auto matrices = state.matrix<Matrix<float>>("matrices");
  matrix_state_ = matrices.middleCols(mine_.begin, mine_.size());
  bias_state_ = state.matrix<Matrix<float>>("biases");
  steps_ = state.scalar<Index>("steps");
  weights_.matrices.store(0, {0, matrices.cols()}, &matrices(value, 0));
  std::copy_n(&bias_state_(value, 0), bias_state_.cols(), weights_.biases.begin());
  weights_.statistics = state.get<float>("statistics");
}

}  // namespace pansurv
