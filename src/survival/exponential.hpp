#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace pansurv {

/// e^x to the last digit or two, for x whose result is a normal number; NaN passes. It vectorises within a
/// loop, and its steps depend on each other far less than those of Eigen's, which is three times as slow.
template <class T>
inline T bounded_exp(T x) {
  constexpr bool is_float = sizeof(T) == 4;
  using Bits = std::conditional_t<is_float, std::uint32_t, std::uint64_t>;
  constexpr int mantissa = std::numeric_limits<T>::digits - 1;
  // Adding this rounds to a whole number, whose biased exponent the low bits then hold.
  constexpr T rounder =
      T{3} * static_cast<T>(Bits{1} << (mantissa - 1)) + std::numeric_limits<T>::max_exponent - 1;
  const T rounded = x * static_cast<T>(1.4426950408889634) + rounder;
  const T twos = rounded - rounder;
  // The logarithm of 2 is in two parts, of which the first multiplies exactly.
  const T r = (x - twos * static_cast<T>(0.693145751953125)) - twos * static_cast<T>(1.4286068203094173e-6);
  const T r2 = r * r, r4 = r2 * r2;
  const auto pair = [r](double factorial, int next) {
    return static_cast<T>(1 / factorial) + static_cast<T>(1 / (factorial * next)) * r;
  };
  T tail = pair(24, 5) + pair(720, 7) * r2;
  if constexpr (!is_float) tail += (pair(40320, 9) + pair(3628800, 11) * r2 + pair(479001600, 13) * r4) * r4;
  const T power = 1 + (r + (pair(2, 3) * r2 + tail * r4));
  return power * std::bit_cast<T>(static_cast<Bits>(std::bit_cast<Bits>(rounded) << mantissa));
}

}  // namespace pansurv
