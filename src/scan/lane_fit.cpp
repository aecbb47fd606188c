#include "scan/lane_fit.hpp"

#include <algorithm>
#include <cmath>

namespace pansurv {

LaneFit::LaneFit(Vector<double> start, std::vector<bool> held, Vector<double> skews)
    : search_(std::move(start), std::move(held)),
      skews_(std::move(skews)),
      standard_errors_(Vector<double>::Constant(coefficients().size(), not_a_number)) {}

bool LaneFit::advance(double loss, const Vector<double>& gradient, const Matrix<double>& information,
                      bool tempered) {
  if (!search_.accept(loss, gradient, information)) return search_.step().isZero(0);
  // The information changes over the step by about this share, and the estimates are off by about its square.
  const Vector<double>& step = search_.newton_step();
  const double change = step.lpNorm<1>() + skews_.cwiseAbs().dot(step.tail(skews_.size()).cwiseAbs());
  if (search_.decrement() > 1e-8 && change > 1e-4) {
    if (tempered) temper_step(gradient, information);
    return false;
  }
  root_ = search_.finish();
  standard_errors_ = root_.colwise().norm().transpose();
  standard_errors_ = (standard_errors_.array() > 0).select(standard_errors_, not_a_number);
  converged_ = true;
  return true;
}

// For a rare 0/1 term, Newton's step is observed / expected - 1 where the answer is the logarithm of that
// ratio. The skew carries this correction over to any term, and leaves a symmetric one alone.
void LaneFit::temper_step(const Vector<double>& gradient, const Matrix<double>& information) {
  constexpr double longest = 10;
  Vector<double>& step = search_.step();
  const Index shared = step.size() - skews_.size();
  const Eigen::ArrayXd excesses = skews_.array() * step.tail(skews_.size()).array();
  if ((excesses.abs() > 0.02).any()) {
    std::vector<bool> given = held();
    for (Index a = 0; a < skews_.size(); ++a) {
      given[shared + a] = true;
      if (excesses[a] != 0 && excesses[a] > -longest)
        step[shared + a] = std::log(std::max(1 + excesses[a], std::exp(-longest))) / skews_[a];
    }
    step.head(shared).setZero();
    step -= search_.solve(information, given, gradient + information * step);
  }
  if (shared > 0) step /= std::max(1.0, step.head(shared).lpNorm<Eigen::Infinity>() / (longest / 2));
}

ScanSums LaneFit::minimise(ScanPass pass, std::span<LaneFit> fits) {
  constexpr int most_passes = 60;
  const Index terms = pass.shared->cols() + pass.own;
  pass.first_lane_only = fits.size() == 1;
  std::vector<Index> open;
  for (LaneFit& fit : fits) {
    fit.start_from(fit);
    fit.converged_ = false;
    open.push_back(std::ssize(open));
  }
  std::vector<Pack> trial(terms, Pack::Zero());
  Vector<double> gradient(terms);
  Matrix<double> information(terms, terms);
  ScanSums sums;
  for (int turn = 0; turn < most_passes && !open.empty(); ++turn, pass.weights = nullptr) {
    for (const Index lane : open) {
      SmallNewton& search = fits[lane].search_;
      for (Index a = 0; a < terms; ++a) trial[a][lane] = search.point()[a] + search.step()[a];
    }
    sums = scan_pass(pass, trial);
    std::erase_if(open, [&](Index lane) {
      sums.unpack(lane, 0, gradient, information);
      // A skew that comes from one outlier is no guide to the step, so it is not tempered then.
      return fits[lane].advance(sums.loss[lane], gradient, information, !pass.extreme);
    });
  }
  return sums;
}

}  // namespace pansurv
