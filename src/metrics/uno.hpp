#pragma once

#include "metrics/census.hpp"
#include "metrics/concordance.hpp"

namespace pansurv {

/// The time weights that turn Harrell's pairs into Uno's: 1 / G(t)^2 for the event times before `limit`.
///
/// G is the reverse Kaplan-Meier estimate of remaining uncensored after t, as in scikit-survival. It is found
/// as n(t+) / (n S(t)), the share still followed over the share still free of the event, which needs only the
/// event times and also holds under delayed entry. A time after which nobody is followed has no weight.
class UnoWeights {
 public:
  UnoWeights(std::span<const Subject> subjects, const Concordance& pairs);

  std::vector<Lanes> operator()(DrawWeights weights, Tick limit) const;

 private:
  Census census_;
  double people_;
};

}  // namespace pansurv
