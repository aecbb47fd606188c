#include "core/random.hpp"

#include <Random123/philox.h>

#include <cmath>
#include <numbers>

namespace pansurv {

Random::Random(std::uint64_t seed, Purpose purpose, std::uint64_t subject, std::uint64_t occasion)
    : key_{seed, static_cast<std::uint64_t>(purpose)}, counter_{0, subject, occasion, 0} {}

std::uint64_t Random::bits() {
  if (used_ == 4) {
    const auto drawn =
        r123::Philox4x64()({{counter_[0], counter_[1], counter_[2], counter_[3]}}, {{key_[0], key_[1]}});
    block_ = {drawn[0], drawn[1], drawn[2], drawn[3]};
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
