#include "neural/autoencoder.hpp"

#include <cmath>
#include <numeric>

#include "core/timing.hpp"

namespace pansurv {
namespace {

/// Calls use(i, values) with each of the people's unpacked terms, on all threads.
template <class Use>
void for_unpacked(const PackedTerms& terms, Index width, std::span<const int> people, const Use& use) {
#pragma omp parallel
  {
    std::vector<float> values(width);
#pragma omp for schedule(static)
    for (Index i = 0; i < std::ssize(people); ++i) {
      terms.unpack(people[i], values.data());
      use(i, values.data());
    }
  }
}

/// How many leading terms to multiply densely, so that the encoder is quickest. Masks come after the
/// features.
Index dense_terms_of(const std::vector<TermScale>& scales, const Architecture& encoder) {
  // In dense terms: what a sparse cell costs, and the least saving that is worth the bookkeeping.
  constexpr double cost_of_cell = 12, least_saving = 64;
  Index best = std::ssize(scales);
  double saving = 0, best_saving = least_saving;
  for (Index term = best - 1; term >= 2 && scales[term].is_count() && encoder.can_read_sparse_features();
       --term) {
    saving += 1 - cost_of_cell * scales[term].mean;
    if (saving <= best_saving || term % 2 != 0) continue;
    best = term;
    best_saving = saving;
  }
  return best;
}

}  // namespace

Architecture decoder_for(const Architecture& encoder, Index outputs) {
  return {encoder.outcomes / 2, {encoder.hidden.rbegin(), encoder.hidden.rend()}, outputs, encoder.style};
}

Autoencoder::Autoencoder(Communicator comm, const Architecture& encoder, const Reconstruction& reconstruction,
                         DivergenceSchedule divergence, const PackedTerms& training,
                         const PackedTerms& validation, Element element, Index rows)
    : comm_(std::move(comm)),
      reconstruction_(&reconstruction),
      divergence_(divergence),
      training_(&training),
      validation_(&validation),
      latent_(encoder.outcomes / 2),
      encoder_(layout_, encoder, element, rows, BlockRole::reads_features),
      decoder_(layout_, decoder_for(encoder, reconstruction.outputs()), element, rows, BlockRole::inner),
      centres_(encoder.features),
      dense_terms_(dense_terms_of(reconstruction.scales(), encoder)),
      cells_of_rows_(rows),
      noise_(rows, latent_),
      latent_gradient_(rows, decoder_.input().columns()) {
  std::ranges::transform(reconstruction.scales(), centres_.data(), [](const TermScale& scale) {
    return scale.is_count() ? static_cast<float>(scale.mean) : 0;
  });
  if (dense_terms_ < centres_.size())
    encoder_.read_last_features_sparsely(dense_terms_,
                                         std::span(centres_.data(), centres_.size()).subspan(dense_terms_));
}

WeightValues Autoencoder::initial_weights(std::uint64_t seed) const {
  // With a variance of 1, noise would drown the first means.
  constexpr float first_log_variance = -4;
  std::vector<float> biases(latent_);
  biases.resize(2 * latent_, first_log_variance);
  WeightValues values(layout_);
  encoder_.initialise(seed, {.biases = biases, .variance = 1}, values);
  decoder_.initialise(seed, {.biases = reconstruction_->initial_outputs(), .variance = 0.1}, values);
  return values;
}

Matrix<float>& Autoencoder::encode(WorkingWeights& weights, const PackedTerms& terms,
                                   std::span<const int> people, const Batch* batch) {
  const Timed timed(Activity::layers);
  const Index width = centres_.size(), dense = dense_terms_;
  const float* centres = centres_.data();
  for_unpacked(terms, width, people, [&](Index i, float* values) {
#pragma omp simd
    for (Index j = 0; j < dense; ++j) {
      const float centred = values[j] - centres[j];
      values[j] = std::isnan(centred) ? 0 : centred;
    }
    encoder_.input().store(i, {0, dense}, values);
    std::vector<SparseValue>& cells = cells_of_rows_[i];
    cells.clear();
    for (Index j = dense; j < width; ++j) {
      if (values[j] != 0)
        cells.push_back({static_cast<int>(j - dense), std::isnan(values[j]) ? centres[j] : values[j]});
    }
  });
  encoder_.sparse_input().clear();
  for (std::size_t i = 0; i < people.size(); ++i) encoder_.sparse_input().append_row(cells_of_rows_[i]);
  return encoder_.score(weights, batch);
}

void Autoencoder::differentiate(WorkingWeights& weights, const Batch& batch, double epochs_done,
                                WeightValues& gradient) {
  const Timed timed(Activity::loss);
  Matrix<float>& codes = encode(weights, *training_, batch.people, &batch);
  Eigen::ArrayXf drawn(latent_);
  for (Index i = 0; i < batch.rows(); ++i) {
    auto noise = as_array(&noise_(i, 0), latent_);
    for (Index l = 0; l < latent_; ++l) noise[l] = latent_draw(batch.keys[i], l);
    noise *= latent_deviation(as_array(&codes(i, latent_), latent_));
    drawn = as_array(&codes(i, 0), latent_) + noise;
    decoder_.input().store(i, {0, latent_}, drawn.data());
  }

  const float share = 1.0F / static_cast<float>(batch.size);
  Matrix<float>& outputs = decoder_.score(weights, &batch);
  for_unpacked(*training_, centres_.size(), batch.people, [&](Index i, const float* values) {
    reconstruction_->differentiate(values, share, &outputs(i, 0));
  });
  decoder_.backward(weights, batch, gradient, latent_gradient_.data());

  const float pull = share * divergence_.after(epochs_done);
  for (Index i = 0; i < batch.rows(); ++i) {
    const auto by_latent = as_array(&latent_gradient_(i, 0), latent_);
    auto mean = as_array(&codes(i, 0), latent_);
    auto log_variance = as_array(&codes(i, latent_), latent_);
    differentiate_latent(mean, log_variance, by_latent, as_array(&noise_(i, 0), latent_), pull);
  }
  encoder_.backward(weights, batch, gradient, nullptr);
}

Matrix<double> Autoencoder::tally(const WeightValues& values) {
  const Timed timed(Activity::loss);
  WorkingWeights weights(values, encoder_.input().element());
  Matrix<double> sums = Matrix<double>::Zero(reconstruction_->groups(), Index{Reconstruction::sums});
  std::vector<float> unpacked(centres_.size());
  for_blocks(validation_->people(), noise_.rows(), [&](Range block) {
    std::vector<int> people(block.size());
    std::iota(people.begin(), people.end(), static_cast<int>(block.begin));
    const Matrix<float>& codes = encode(weights, *validation_, people, nullptr);
    for (Index i = 0; i < block.size(); ++i) {
      const auto mean = as_array(&codes(i, 0), latent_);
      const auto log_variance = as_array(&codes(i, latent_), latent_);
      decoder_.input().store(i, {0, latent_}, mean.data());
      // Only the total of the groups' losses is used.
      sums(0, Reconstruction::loss) += divergence_.weight * latent_divergence(mean, log_variance).sum();
    }
    const Matrix<float>& outputs = decoder_.score(weights, nullptr);
    for (Index i = 0; i < block.size(); ++i) {
      validation_->unpack(people[i], unpacked.data());
      reconstruction_->add_to_tally(unpacked.data(), &outputs(i, 0), sums);
    }
  });
  comm_.sum(sums.data(), sums.size());
  return sums;
}

double Autoencoder::validation_loss(const WeightValues& values) {
  const double total = tally(values).col(Reconstruction::loss).sum();
  return total / static_cast<double>(std::max<Index>(1, comm_.sum_of(validation_->people())));
}

WeightValues Autoencoder::for_standardised_terms(WeightValues values) const {
  const WeightLayout::Block& first = layout_.blocks.front();
  for (Index term = 0; term < centres_.size(); ++term) {
    const TermScale& scale = reconstruction_->scales()[term];
    if (scale.is_count())
      as_array(&values.matrices[first.offset + term * first.columns], first.columns) *=
          static_cast<float>(scale.deviation);
  }
  return values;
}

}  // namespace pansurv
