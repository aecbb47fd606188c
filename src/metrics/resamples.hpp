#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace pansurv {

/// Statistics carry this many draws through one pass, one in each vector lane.
inline constexpr int lanes = 64;

/// How often one person counts in each lane: one cache line.
struct alignas(lanes) Copies : std::array<std::uint8_t, lanes> {};

/// Everyone's weights, by Subject::person, in one block of draws.
using Weights = std::span<const Copies>;

/// Draw 0 is the sample itself, and draws 1, 2, ... are its resamples.
constexpr Index blocks_of_draws(Index resamples) { return divide_up(resamples + 1, lanes); }

/// The weights of draws block * lanes and up. A resample gives each person an independent Poisson(1) weight
/// that depends only on the seed, the resample and the person's key, so it is the same for every model,
/// subgroup and rank count.
std::vector<Copies> draw_weights(std::uint64_t seed, std::span<const std::uint64_t> keys, Index block);

/// The 2.5th and 97.5th percentiles (R's type 7) of the resamples that are not NaN; NaN if those are under
/// nine in ten, since the rest would no longer stand for the sampling distribution.
std::array<double, 2> percentile_interval(std::span<const double> resampled);

/// R's type 7 quantile of values that are not NaN. Reorders them.
double quantile(std::span<double> values, double probability);

}  // namespace pansurv
