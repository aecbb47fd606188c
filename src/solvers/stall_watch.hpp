#pragma once

#include <algorithm>
#include <cmath>

#include "core/numbers.hpp"

namespace pansurv {

/// Notices when a tolerance lies below the rounding of the gradient.
class StallWatch {
 public:
  /// Takes each step's result.
  bool stalled(double objective, double residual) {
    constexpr int most_idle_steps = 50;
    if (objective < objective_ - 1e-9 * std::abs(objective) || residual < 0.9 * residual_) {
      objective_ = objective;
      residual_ = std::min(residual, residual_);
      idle_steps_ = 0;
    }
    return ++idle_steps_ > most_idle_steps;
  }

 private:
  double objective_ = infinity;
  double residual_ = infinity;
  int idle_steps_ = 0;
};

}  // namespace pansurv
