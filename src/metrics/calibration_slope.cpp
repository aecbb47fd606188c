#include <Eigen/LU>

#include "metrics/horizon.hpp"

namespace pansurv {

void HorizonSample::fit_calibration_slope() {
  if (cases_ == 0 || controls_ == 0 || !reaches_horizon_) return;
  const Index size = std::ssize(people_);
  Eigen::ArrayXd x(size), y(size), mass(size);
  for (Index i = 0; i < size; ++i) {
    const Person& p = people_[i];
    // A risk of exactly 0 or 1 has no logit, and takes no part.
    const bool usable = p.risk > 0 && p.risk < 1;
    x[i] = usable ? std::log(p.risk / (1 - p.risk)) : 0;
    y[i] = p.is_case;
    mass[i] = usable ? sample_masses_[p.mass_row] : 0;
  }
  const double rate = (mass * y).sum() / mass.sum();
  x -= (mass * x).sum() / mass.sum();

  // Starting flat and limiting the steps keeps Newton's method safe for risks that are far off.
  Eigen::Vector2d fit(std::log(rate / (1 - rate)), 0);
  const double longest_step = 1 / std::sqrt((mass * x.square()).sum() / mass.sum());
  if (!(longest_step < 1e9)) return;
  Eigen::ArrayXd fitted(size), spread(size);
  for (int iteration = 0; iteration < 50; ++iteration) {
    fitted = 1 / (1 + (-fit[0] - fit[1] * x).exp());
    spread = mass * fitted * (1 - fitted);
    Eigen::Matrix2d information;
    information << spread.sum(), (spread * x).sum(), (spread * x).sum(), (spread * x.square()).sum();
    const Eigen::Matrix2d covariance = information.inverse();
    const Eigen::Vector2d step =
        covariance * Eigen::Vector2d((mass * (y - fitted)).sum(), (mass * x * (y - fitted)).sum());
    if (!step.allFinite()) return;
    const double length = std::max(std::abs(step[0]), std::abs(step[1]) / longest_step);
    if (length > 1e-7) {
      fit += step / std::max(length, 1.0);
      continue;
    }
    slope_ = fit[1];
    for (Index i = 0; i < size; ++i) {
      people_[i].slope_influence =
          mass[i] > 0 ? (covariance(1, 0) + covariance(1, 1) * x[i]) * (y[i] - fitted[i]) : 0;
    }
    return;
  }
}

}  // namespace pansurv
