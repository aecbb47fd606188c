#pragma once

#include "core/numbers.hpp"

namespace pansurv {

/// With many terms, an unpenalised fit that has fewer events than terms crawls towards coefficients that mean
/// nothing. Smaller ones are quick, and are fitted as R fits them.
constexpr bool is_hopeless(Index terms, Index events) {
  constexpr Index many_terms = 100;
  return terms > many_terms && terms > events;
}

}  // namespace pansurv
