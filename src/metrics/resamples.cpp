#include "metrics/resamples.hpp"

#include <algorithm>
#include <cmath>

#include "core/memory.hpp"
#include "core/random.hpp"

namespace pansurv {
namespace {

constexpr int poisson_bits = 16;

/// The Poisson(1) quantile of each 16-bit uniform number. Probabilities are right to 2^-16.
std::vector<std::uint8_t> poisson_quantiles() {
  std::vector<std::uint8_t> table(1 << poisson_bits);
  std::uint8_t value = 0;
  double mass = std::exp(-1.0);
  double cumulative = mass;
  for (std::size_t u = 0; u < table.size(); ++u) {
    while (std::ldexp(static_cast<double>(u) + 0.5, -poisson_bits) > cumulative)
      cumulative += mass /= ++value;
    table[u] = value;
  }
  return table;
}

}  // namespace

DrawWeights DrawWeights::once() {
  static const Copies ones = [] {
    Copies copies{};
    copies.fill(1);
    return copies;
  }();
  return DrawWeights(ones);
}

std::vector<Copies> draw_weights(std::uint64_t seed, std::span<const std::uint64_t> keys, Index block) {
  static const std::vector<std::uint8_t> poisson = poisson_quantiles();
  constexpr int per_word = 64 / poisson_bits;
  std::vector<Copies> weights;
  weights.reserve(keys.size());
  prefer_huge_pages(weights.data(), keys.size() * sizeof(Copies));
  weights.resize(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    Random random(seed, Purpose::resample, keys[i], block);
    for (int lane = 0; lane < lanes; lane += per_word) {
      const std::uint64_t bits = random.bits();
      for (int part = 0; part < per_word; ++part) {
        weights[i][lane + part] = poisson[static_cast<std::uint16_t>(bits >> (part * poisson_bits))];
      }
    }
    if (block == 0) weights[i][0] = 1;
  }
  return weights;
}

double quantile(std::span<double> values, double probability) {
  if (values.empty()) return not_a_number;
  const double position = probability * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<Index>(position);
  std::ranges::nth_element(values, lower);
  const double part = position - std::floor(position);
  if (part == 0) return *lower;
  const double upper = *std::min_element(lower + 1, values.end());
  return upper == *lower ? upper : (1 - part) * *lower + part * upper;
}

std::array<double, 2> percentile_interval(std::span<const double> resampled) {
  std::vector<double> defined(resampled.begin(), resampled.end());
  std::erase_if(defined, [](double value) { return std::isnan(value); });
  if (defined.size() < 2 || 10 * defined.size() < 9 * resampled.size()) return {not_a_number, not_a_number};
  return {quantile(defined, 0.025), quantile(defined, 0.975)};
}

}  // namespace pansurv
