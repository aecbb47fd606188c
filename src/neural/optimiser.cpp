#include "neural/optimiser.hpp"

#include <cmath>

#include "core/timing.hpp"

namespace pansurv {
namespace {

/// With fewer steps in an epoch, a step's gradient is no longer mostly noise.
constexpr Index fewest_noisy_steps = 16;

/// `direction` is the momentum, or else the gradient itself.
void update_weights(Matrix<float>& state, Range range, const float* gradient, const float* direction,
                    StepSizes sizes, float shrinkage) {
  const auto of = [&](int part) { return as_array(&state(part, range.begin), range.size()); };
  auto value = of(AdamPart::value), moment = of(AdamPart::second_moment);
  const auto slope = as_array(gradient + range.begin, range.size());
  const auto old_value = as_array(static_cast<const float*>(value.data()), range.size());
  const auto heading = as_array(direction + range.begin, range.size());
  if (sizes.by_row) {
    moment[0] = next_second_moment(moment[0], slope.square().mean());
    value = next_value(old_value, heading, moment[0], sizes);
  } else {
    moment = next_second_moment(moment, slope.square());
    value = next_value(old_value, heading, moment, sizes);
  }
  if (shrinkage > 0) value *= share_kept(value.matrix().norm(), shrinkage);
  if (sizes.averaging > 0) of(AdamPart::average) = next_average(of(AdamPart::average), value, sizes);
}

/// Returns the whole row of momenta.
const float* update_momentum(Matrix<float>& state, Range range, const float* gradient) {
  auto momentum = as_array(&state(AdamPart::momentum, range.begin), range.size());
  momentum = next_momentum(momentum, as_array(gradient + range.begin, range.size()));
  return &state(AdamPart::momentum, 0);
}

}  // namespace

StepSizes OptimiserSettings::sizes_of(Index step, Index steps_per_epoch) const {
  const auto steps = static_cast<double>(step);
  // Until the run is long enough for the full span, the average covers its last part, not the random start.
  const double span =
      std::clamp(steps / 4, 1.0, std::max(1.0, average_epochs * static_cast<double>(steps_per_epoch)));
  return {static_cast<float>(learning_rate / (1 - std::pow(StepSizes::momentum_decay, steps))),
          static_cast<float>(1 / (1 - std::pow(StepSizes::second_moment_decay, steps))),
          static_cast<float>(1 - learning_rate * weight_decay),
          static_cast<float>(average_epochs > 0 ? 1 / span : 0), steps_by_row};
}

float OptimiserSettings::shrinkage_of(const WeightLayout::Block& block, Index steps_per_epoch) const {
  if (block.role != BlockRole::reads_features && block.role != BlockRole::reads_sparse_features) return 0;
  // By chance alone, an epoch's mean gradient for each weight is 1 / sqrt(steps) of a batch's, which is
  // Adam's unit.
  const double chance = std::sqrt(static_cast<double>(block.outputs) /
                                  static_cast<double>(std::max(fewest_noisy_steps, steps_per_epoch)));
  return static_cast<float>(learning_rate) * static_cast<float>(shrinkage * chance);
}

OptimiserState OptimiserState::at_start(const WeightValues& start) {
  OptimiserState state{Matrix<float>::Zero(AdamPart::count, start.matrices.size()),
                       Matrix<float>::Zero(AdamPart::count, std::ssize(start.biases)), start.statistics};
  for (const int part : {AdamPart::value, AdamPart::average}) {
    state.matrices.row(part) = start.matrices;
    state.biases.row(part) = Vector<float>::Map(start.biases.data(), state.biases.cols());
  }
  return state;
}

OptimiserState OptimiserState::from(const Archive& stored) {
  return {stored.matrix<Matrix<float>>("matrices"), stored.matrix<Matrix<float>>("biases"),
          stored.get<float>("statistics"), stored.scalar<Index>("steps")};
}

Archive OptimiserState::archive() const {
  Archive stored;
  stored.put_matrix("matrices", matrices);
  stored.put_matrix("biases", biases);
  stored.put("statistics", statistics);
  stored.put_scalar("steps", steps);
  return stored;
}

Optimiser::Optimiser(Communicator comm, const WeightLayout& layout, const WeightValues& start,
                     Element element, OptimiserSettings settings, Index steps_per_epoch, Index batch_size)
    : comm_(std::move(comm)),
      settings_(settings),
      steps_per_epoch_(steps_per_epoch),
      weights_(start, element) {
  parts_.push_back({{0, layout.matrices}, false, settings, steps_per_epoch});
  if (const WeightLayout::Block& last = layout.blocks.back(); last.role == BlockRole::reads_sparse_features) {
    parts_[0].values.end = last.offset;
    // A row's step costs about as much as a person's passes.
    const Index steps =
        std::min(steps_per_epoch, std::max(fewest_noisy_steps, steps_per_epoch * batch_size / last.rows));
    // Adam drifts, wanders and decays as far in an epoch if these grow with the root of the batch.
    const double growth = std::sqrt(static_cast<double>(steps_per_epoch) / static_cast<double>(steps));
    settings.learning_rate *= growth;
    settings.weight_decay *= growth;
    parts_.push_back({{last.offset, layout.matrices}, true, settings, steps});
  }
  for (Part& part : parts_) {
    share_out(layout, part);
    part.state.setZero(AdamPart::count, part.mine.size());
    for (const int row : {AdamPart::value, AdamPart::average})
      part.state.row(row) = start.matrices.segment(part.values.begin + part.mine.begin, part.mine.size());
    part.arrived.resize(comm_.size(), part.mine.size());
  }
  bias_state_.setZero(AdamPart::count, layout.biases);
  for (const int row : {AdamPart::value, AdamPart::average})
    bias_state_.row(row) = Vector<float>::Map(start.biases.data(), layout.biases);
}

/// Slices are whole rows of the matrices, so that one rank has all of a feature's weights.
void Optimiser::share_out(const WeightLayout& layout, Part& part) const {
  part.slices.assign(comm_.size() + 1, 0);
  for (const WeightLayout::Block& block : layout.blocks) {
    if (block.offset < part.values.begin || block.offset >= part.values.end) continue;
    const float shrinkage = part.settings.shrinkage_of(block, part.steps_per_epoch);
    for (Index i = 0; i < block.rows; ++i) {
      const Index begin = block.offset - part.values.begin + i * block.columns;
      const Index owner = begin * comm_.size() / part.values.size();
      std::fill(part.slices.begin() + owner + 1, part.slices.end(), begin + block.columns);
      if (owner == comm_.rank() && block.role != BlockRole::fixed)
        part.stretches.push_back({{begin, begin + block.outputs}, shrinkage});
    }
  }
  part.mine = {part.slices[comm_.rank()], part.slices[comm_.rank() + 1]};
  for (Stretch& row : part.stretches)
    row.values = {row.values.begin - part.mine.begin, row.values.end - part.mine.begin};
}

void Optimiser::step(WeightValues& gradient) {
  const Timed timed(Activity::optimiser);
  const StepSizes sizes = settings_.sizes_of(++steps_, steps_per_epoch_);

  comm_.sum(gradient.biases);
  const Range biases{0, bias_state_.cols()};
  if (biases.size() > 0) {
    const float* slopes = gradient.biases.data();
    update_weights(bias_state_, biases, slopes, update_momentum(bias_state_, biases, slopes),
                   sizes.for_biases(), 0);
    std::copy_n(&bias_state_(AdamPart::value, 0), biases.size(), weights_.biases.begin());
  }
  take_step(parts_.front(), sizes, gradient.matrices.data());

  // One of the sparse part's steps ends each epoch, so that a checkpoint leaves no gradient behind.
  Part& last = parts_.back();
  const auto own_steps = [&](Index steps) { return steps * last.steps_per_epoch / steps_per_epoch_; };
  if (!last.is_sparse || own_steps(steps_) == own_steps(steps_ - 1)) return;
  StepSizes own_sizes = last.settings.sizes_of(own_steps(steps_), last.steps_per_epoch);
  // It has no momentum, which would lag by most of an epoch.
  own_sizes.rate = static_cast<float>(last.settings.learning_rate);
  take_step(last, own_sizes, gradient.matrices.data() + last.values.begin);
  gradient.matrices.tail(last.values.size()).setZero();
}

void Optimiser::take_step(Part& part, const StepSizes& sizes, float* gradient) {
  comm_.trade_slices(gradient, part.slices, part.arrived.data());
  float* sum = gradient + part.mine.begin;
  const Index first = part.values.begin + part.mine.begin;
#pragma omp parallel for schedule(static)
  for (const Stretch& stretch : part.stretches) {
    const Range range = stretch.values;
    for (int rank = 0; rank < comm_.size(); ++rank) {
      if (rank != comm_.rank())
        as_array(sum + range.begin, range.size()) += as_array(&part.arrived(rank, range.begin), range.size());
    }
    const float* direction = part.is_sparse ? sum : update_momentum(part.state, range, sum);
    update_weights(part.state, range, sum, direction, sizes, stretch.shrinkage);
    weights_.matrices.store(0, {first + range.begin, first + range.end},
                            &part.state(AdamPart::value, range.begin));
  }
  comm_.gather_in_place(weights_.matrices.at(0, part.values.begin), weights_.matrices.element_size(),
                        part.slices);
}

Vector<float> Optimiser::whole(int adam_part) const {
  Vector<float> values(parts_.back().values.end);
  for (const Part& part : parts_) {
    values.segment(part.values.begin + part.mine.begin, part.mine.size()) = part.state.row(adam_part);
    comm_.gather_in_place(values.data() + part.values.begin, sizeof(float), part.slices);
  }
  return values;
}

WeightValues Optimiser::averaged() const {
  WeightValues values;
  const int part = settings_.result_part();
  values.matrices = whole(part);
  values.biases.assign(bias_state_.row(part).begin(), bias_state_.row(part).end());
  values.statistics = weights_.statistics;
  return values;
}

OptimiserState Optimiser::state() const {
  Matrix<float> matrices(Index{AdamPart::count}, parts_.back().values.end);
  for (int part = 0; part < AdamPart::count; ++part) matrices.row(part) = whole(part);
  return {std::move(matrices), bias_state_, weights_.statistics, steps_};
}

void Optimiser::restore(const OptimiserState& state) {
  for (Part& part : parts_)
    part.state = state.matrices.middleCols(part.values.begin + part.mine.begin, part.mine.size());
  bias_state_ = state.biases;
  steps_ = state.steps;
  weights_.matrices.store(0, {0, state.matrices.cols()}, &state.matrices(AdamPart::value, 0));
  std::copy_n(&bias_state_(AdamPart::value, 0), bias_state_.cols(), weights_.biases.begin());
  weights_.statistics = state.statistics;
}

}  // namespace pansurv
