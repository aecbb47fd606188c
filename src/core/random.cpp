#include "core/random.hpp"

#include <cmath>
#include <numbers>

namespace pansurv {
namespace {

/// Philox4x64-10 (Salmon et al., 2011). Its library, Random123, is not to be had through conda.
std::array<std::uint64_t, 4> philox(std::array<std::uint64_t, 4> words, std::array<std::uint64_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const __uint128_t first = __uint128_t{0xD2E7470EE14C6C93} * words[0];
    const __uint128_t second = __uint128_t{0xCA5A826395121157} * words[2];
    words = {static_cast<std::uint64_t>(second >> 64) ^ words[1] ^ key[0], static_cast<std::uint64_t>(second),
             static_cast<std::uint64_t>(first >> 64) ^ words[3] ^ key[1], static_cast<std::uint64_t>(first)};
    key = {key[0] + 0x9E3779B97F4A7C15, key[1] + 0xBB67AE8584CAA73B};
  }
  return words;
}

}  // namespace

Random::Random(std::uint64_t seed, Purpose purpose, std::uint64_t subject, std::uint64_t occasion)
    : key_{seed, static_cast<std::uint64_t>(purpose)}, counter_{0, subject, occasion, 0} {}

std::uint64_t Random::bits() {
  if (used_ == 4) {
    block_ = philox(counter_, key_);
    ++counter_[0];
    used_ = 0;
  }
  return block_[used_++];
}

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

}  // namespace pansurv
